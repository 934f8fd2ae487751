// Intrinsics that treat a word as four bytes, or as two halves.
#pragma once

#include <algorithm>
#include <limits>
#include <type_traits>

namespace gradrig::builtins {

template <typename Part, typename Combine>
unsigned for_each_part(unsigned a, unsigned b, Combine combine) {
  unsigned result = 0;
  for (unsigned shift = 0; shift < 32; shift += 8 * sizeof(Part)) {
    const int part = combine(static_cast<Part>(a >> shift), static_cast<Part>(b >> shift));
    result |= unsigned{static_cast<std::make_unsigned_t<Part>>(part)} << shift;
  }
  return result;
}

template <typename Part>
int saturated(int value) {
  return std::clamp<int>(value, std::numeric_limits<Part>::min(), std::numeric_limits<Part>::max());
}

}  // namespace gradrig::builtins

namespace gradrig::emulator {

// NOLINTBEGIN(bugprone-macro-parentheses)
#define GRADRIG_SIMD_OF(name, Type, expression)                                                   \
  inline unsigned name(unsigned first, unsigned second) {                                         \
    using Part = Type;                                                                            \
    return builtins::for_each_part<Part>(first, second, [](int a, int b) { return expression; }); \
  }
#define GRADRIG_SIMD(name, sign, expression)      \
  GRADRIG_SIMD_OF(name##4, sign char, expression) \
  GRADRIG_SIMD_OF(name##2, sign short, expression)
#define GRADRIG_SIGNED_OR_NOT(name, tail, expression) \
  GRADRIG_SIMD(name##s##tail, signed, expression)     \
  GRADRIG_SIMD(name##u##tail, unsigned, expression)
// NOLINTEND(bugprone-macro-parentheses)

GRADRIG_SIMD(__vadd, unsigned, a + b)
GRADRIG_SIMD(__vsub, unsigned, a - b)
GRADRIG_SIMD(__vcmpeq, unsigned, a == b ? -1 : 0)
GRADRIG_SIMD(__vcmpne, unsigned, a != b ? -1 : 0)
GRADRIG_SIGNED_OR_NOT(__vadd, s, builtins::saturated<Part>(a + b))
GRADRIG_SIGNED_OR_NOT(__vsub, s, builtins::saturated<Part>(a - b))
GRADRIG_SIGNED_OR_NOT(__vmax, , std::max(a, b))
GRADRIG_SIGNED_OR_NOT(__vmin, , std::min(a, b))
GRADRIG_SIGNED_OR_NOT(__vabsdiff, , std::max(a, b) - std::min(a, b))
GRADRIG_SIGNED_OR_NOT(__vcmpgt, , a > b ? -1 : 0)
GRADRIG_SIGNED_OR_NOT(__vcmpge, , a >= b ? -1 : 0)
GRADRIG_SIGNED_OR_NOT(__vcmplt, , a < b ? -1 : 0)
GRADRIG_SIGNED_OR_NOT(__vcmple, , a <= b ? -1 : 0)
#undef GRADRIG_SIGNED_OR_NOT
#undef GRADRIG_SIMD
#undef GRADRIG_SIMD_OF

inline unsigned __vabs4(unsigned a) { return __vabsdiffs4(a, 0); }
inline unsigned __vabs2(unsigned a) { return __vabsdiffs2(a, 0); }
inline unsigned __vneg4(unsigned a) { return __vsub4(0, a); }
inline unsigned __vneg2(unsigned a) { return __vsub2(0, a); }

}  // namespace gradrig::emulator
