// Atomics and fences. They are templates so that a program's own overload wins, and are constrained
// to the types that nvcc takes.
#pragma once

#include <builtins/threads.h>

namespace gradrig::builtins {

enum class Scope : std::uint8_t { block, device, system };
enum class Atomic : std::uint8_t { update, exchange, compare_and_swap };

using Combine = std::uint64_t (*)(std::uint64_t old, std::uint64_t value, std::uint64_t expected);

/// Returns the old bits.
GRADRIG_EMULATOR_API std::uint64_t atomic(void* address, int bytes, Scope scope, Atomic kind,
                                          Combine combine, std::uint64_t value,
                                          std::uint64_t expected);
GRADRIG_EMULATOR_API void fence(Scope scope);
/// An atomic load, which changes nothing.
GRADRIG_EMULATOR_API std::uint64_t load(const volatile void* address, int bytes);

template <typename T, typename... Allowed>
concept OneOf = (std::is_same_v<T, Allowed> || ...);
template <typename T>
concept Word = OneOf<T, int, unsigned>;
template <typename T>
concept Integer = Word<T> || OneOf<T, long long, unsigned long long>;
template <typename T>
concept Exchangeable = Word<T> || OneOf<T, unsigned long long, float>;
template <typename T>
concept Comparable = Word<T> || OneOf<T, unsigned long long, unsigned short>;
template <typename T>
concept Counter = OneOf<T, unsigned>;
template <typename T>
concept Addable = Exchangeable<T> || OneOf<T, double> || (std::is_class_v<T> && kFitsRegister<T>);

/// An atomic sum of integers wraps.
template <typename T>
T wrapping_sum(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    return static_cast<T>(0ULL + a + b);
  } else {
    return a + b;
  }
}

}  // namespace gradrig::builtins

namespace gradrig::emulator {

inline void __threadfence_block() { builtins::fence(builtins::Scope::block); }
inline void __threadfence() { builtins::fence(builtins::Scope::device); }
inline void __threadfence_system() { builtins::fence(builtins::Scope::system); }

// NOLINTBEGIN(bugprone-macro-parentheses)
#define GRADRIG_SCOPED_ATOMIC(name, scope, Types, kind, expression)                            \
  template <builtins::Types T>                                                                 \
  T name(T* address, std::type_identity_t<T> value) {                                          \
    const auto combine = [](std::uint64_t old, std::uint64_t given, std::uint64_t) {           \
      [[maybe_unused]] const T a = builtins::from_bits<T>(old);                                \
      const T b = builtins::from_bits<T>(given);                                               \
      return builtins::to_bits<T>(expression);                                                 \
    };                                                                                         \
    return builtins::from_bits<T>(builtins::atomic(address, sizeof(T), builtins::Scope::scope, \
                                                   builtins::Atomic::kind, combine,            \
                                                   builtins::to_bits(value), 0));              \
  }
#define GRADRIG_ATOMIC(name, ...)                         \
  GRADRIG_SCOPED_ATOMIC(name, device, __VA_ARGS__)        \
  GRADRIG_SCOPED_ATOMIC(name##_block, block, __VA_ARGS__) \
  GRADRIG_SCOPED_ATOMIC(name##_system, system, __VA_ARGS__)
#define GRADRIG_COMPARE_AND_SWAP(name, scope)                                                    \
  template <builtins::Comparable T>                                                              \
  T name(T* address, std::type_identity_t<T> expected, std::type_identity_t<T> value) {          \
    const auto combine = [](std::uint64_t old, std::uint64_t given, std::uint64_t wanted) {      \
      return old == wanted ? given : old;                                                        \
    };                                                                                           \
    return builtins::from_bits<T>(builtins::atomic(                                              \
        address, sizeof(T), builtins::Scope::scope, builtins::Atomic::compare_and_swap, combine, \
        builtins::to_bits(value), builtins::to_bits(expected)));                                 \
  }
// NOLINTEND(bugprone-macro-parentheses)

GRADRIG_ATOMIC(atomicAdd, Addable, update, builtins::wrapping_sum(a, b))
GRADRIG_ATOMIC(atomicSub, Word, update, 0U + a - b)
GRADRIG_ATOMIC(atomicExch, Exchangeable, exchange, b)
GRADRIG_ATOMIC(atomicMin, Integer, update, b < a ? b : a)
GRADRIG_ATOMIC(atomicMax, Integer, update, b > a ? b : a)
GRADRIG_ATOMIC(atomicInc, Counter, update, a >= b ? 0 : a + 1)
GRADRIG_ATOMIC(atomicDec, Counter, update, a == 0 || a > b ? b : a - 1)
GRADRIG_ATOMIC(atomicAnd, Integer, update, (a & b))
GRADRIG_ATOMIC(atomicOr, Integer, update, a | b)
GRADRIG_ATOMIC(atomicXor, Integer, update, a ^ b)
GRADRIG_COMPARE_AND_SWAP(atomicCAS, device)
GRADRIG_COMPARE_AND_SWAP(atomicCAS_block, block)
GRADRIG_COMPARE_AND_SWAP(atomicCAS_system, system)

// Each element is atomic on its own.
template <builtins::OneOf<float2, float4> T>
T atomicAdd(T* address, std::type_identity_t<T> value) {
  for (unsigned i = 0; i < sizeof(T) / sizeof(float); ++i) {
    float& element = reinterpret_cast<float*>(&value)[i];
    element = atomicAdd(reinterpret_cast<float*>(address) + i, element);
  }
  return value;
}

#undef GRADRIG_SCOPED_ATOMIC
#undef GRADRIG_ATOMIC
#undef GRADRIG_COMPARE_AND_SWAP

}  // namespace gradrig::emulator
