// float16 and bfloat16, alone and in pairs. Every operation is rounded once.
#pragma once

#include <emulator_device.h>

// NOLINTBEGIN(bugprone-reserved-identifier, bugprone-macro-parentheses,
// readability-identifier-naming, google-explicit-constructor)
namespace gradrig::emulator {

/// This base lets argument-dependent lookup find the intrinsics despite a namespace's overloads.
template <typename Derived>
struct __finds_intrinsics {};

}  // namespace gradrig::emulator

namespace gradrig::builtins {

template <int ExponentBits>
struct Raw16 {
  unsigned short x;
};

template <int ExponentBits>
struct alignas(4) Raw16x2 {
  unsigned short x, y;
};

template <typename T>
concept Half = requires { typename T::IsHalf; };
template <typename T>
concept HalfPair = requires { typename T::IsHalfPair; };

/// Base of `Self`, which is a struct so that a program can declare it.
template <typename Self, int ExponentBits>
struct Float16 : __finds_intrinsics<Self> {
  using IsHalf = void;
  static constexpr Format format() { return {ExponentBits, 15 - ExponentBits}; }

  Float16() = default;
  constexpr Float16(Raw16<ExponentBits> raw) : bits(raw.x) {}
  template <typename Number>
    requires std::is_arithmetic_v<Number>
  Float16(Number value, Rounding rounding = Rounding::rn)
      : bits(encode(to_double(value), format(), rounding)) {}
  template <typename Other>
  explicit Float16(Float16<Other, 13 - ExponentBits> other) : Float16(static_cast<float>(other)) {}

  operator float() const { return decode(bits, format()); }
  operator Raw16<ExponentBits>() const { return {bits}; }
  template <typename Integer>
    requires std::is_integral_v<Integer> && (!std::is_same_v<Integer, bool>)
  explicit operator Integer() const {
    return to_integer<Integer>(decode(bits, format()), Rounding::rz);
  }

  std::uint16_t bits;
};

template <typename T, int ExponentBits>
struct alignas(4) Float16x2 : __finds_intrinsics<Raw16x2<ExponentBits>> {
  using IsHalfPair = void;

  Float16x2() = default;
  constexpr Float16x2(T x, T y) : x(x), y(y) {}
  constexpr Float16x2(Raw16x2<ExponentBits> raw)
      : x(Raw16<ExponentBits>{raw.x}), y(Raw16<ExponentBits>{raw.y}) {}
  operator Raw16x2<ExponentBits>() const { return {x.bits, y.bits}; }

  T x, y;
};

template <typename T>
  requires Half<T> || HalfPair<T>
inline constexpr bool kFitsRegister<T> = true;

// double has more than twice the digits, so rounding its result again changes nothing.
#define GRADRIG_OPERATOR(op)                            \
  template <Half T>                                     \
  T operator op(T a, T b) {                             \
    return double{a} op double{b};                      \
  }                                                     \
  template <HalfPair T>                                 \
  T operator op(T a, T b) {                             \
    return {a.x op b.x, a.y op b.y};                    \
  }                                                     \
  template <typename T>                                 \
    requires Half<T> || HalfPair<T>                     \
  T& operator op##=(T & a, std::type_identity_t<T> b) { \
    return a = a op b;                                  \
  }
GRADRIG_OPERATOR(+)
GRADRIG_OPERATOR(-)
GRADRIG_OPERATOR(*)
GRADRIG_OPERATOR(/)
#undef GRADRIG_OPERATOR

template <Half T>
T operator-(T a) {
  return -float{a};
}
template <HalfPair T>
T operator-(T a) {
  return {-a.x, -a.y};
}
template <HalfPair T>
bool operator==(T a, T b) {
  return a.x == b.x && a.y == b.y;
}

/// -0 counts as less than +0.
inline float maximum(float a, float b) { return a == b && std::signbit(a) ? b : greater(a, b); }

}  // namespace gradrig::builtins

// The functions are templates, so that a program's own fallback for an old GPU wins.
#define GRADRIG_UNARY16(T, name, pair_name, expression) \
  template <typename = void>                            \
  T name(T given) {                                     \
    const float a = given;                              \
    return expression;                                  \
  }                                                     \
  template <typename = void>                            \
  T##2 pair_name(T##2 a) {                              \
    return {name(a.x), name(a.y)};                      \
  }
#define GRADRIG_BINARY16(T, name, suffix, expression)        \
  template <typename = void>                                 \
  T name##suffix(T a, T b) {                                 \
    return expression;                                       \
  }                                                          \
  template <typename = void>                                 \
  T##2 name##2##suffix(T##2 a, T##2 b) {                     \
    return {name##suffix(a.x, b.x), name##suffix(a.y, b.y)}; \
  }
#define GRADRIG_TERNARY16(T, suffix, expression)                           \
  template <typename = void>                                               \
  T __hfma##suffix(T a, T b, T c) {                                        \
    const T sum = (double{a} * double{b}) + double{c};                     \
    return expression;                                                     \
  }                                                                        \
  template <typename = void>                                               \
  T##2 __hfma2##suffix(T##2 a, T##2 b, T##2 c) {                           \
    return {__hfma##suffix(a.x, b.x, c.x), __hfma##suffix(a.y, b.y, c.y)}; \
  }
#define GRADRIG_COMPARISON16(T, name, expression)                                         \
  template <typename = void>                                                              \
  bool __h##name(T a, T b) {                                                              \
    return expression;                                                                    \
  }                                                                                       \
  template <typename = void>                                                              \
  T##2 __h##name##2(T##2 a, T##2 b) {                                                     \
    return {__h##name(a.x, b.x), __h##name(a.y, b.y)};                                    \
  }                                                                                       \
  template <typename = void>                                                              \
  unsigned __h##name##2_mask(T##2 a, T##2 b) {                                            \
    return (__h##name(a.x, b.x) ? 0xFFFFU : 0) | (__h##name(a.y, b.y) ? 0xFFFF0000U : 0); \
  }                                                                                       \
  template <typename = void>                                                              \
  bool __hb##name##2(T##2 a, T##2 b) {                                                    \
    return __h##name(a.x, b.x) && __h##name(a.y, b.y);                                    \
  }
/// Overloads a shuffle for classes that convert to T, such as PyTorch's 16-bit floats.
#define GRADRIG_SHUFFLE16(T, name)                                               \
  template <typename Other>                                                      \
    requires(std::is_convertible_v<Other, T> && !builtins::kFitsRegister<Other>) \
  T name(unsigned mask, Other value, int lane, int width = warpSize) {           \
    const T own = value;                                                         \
    return name(mask, own, lane, width);                                         \
  }
#define GRADRIG_TO_FLOAT16(rounding, name, From, T) \
  inline T name##_##rounding(From value) { return {value, builtins::Rounding::rounding}; }
#define GRADRIG_INTEGER16(T, word, short_name, Integer)                          \
  GRADRIG_EACH_ROUNDING(GRADRIG_TO_FLOAT16, __##short_name##2##word, Integer, T) \
  GRADRIG_EACH_ROUNDING(GRADRIG_TO_INTEGER, __##word##2##short_name, T, float, Integer)

#define GRADRIG_FLOAT16_TYPES(T, exponent_bits)                                                 \
  struct T : gradrig::builtins::Float16<T, exponent_bits> {                                     \
    using Float16::Float16;                                                                     \
  };                                                                                            \
  struct T##2 : gradrig::builtins::Float16x2<T, exponent_bits> { using Float16x2::Float16x2; }; \
  using T##_raw = gradrig::builtins::Raw16<exponent_bits>;                                      \
  using T##2_raw = gradrig::builtins::Raw16x2<exponent_bits>;

/// Defines all the functions of type T. `word` is how their names spell the type.
#define GRADRIG_FLOAT16(T, word)                                                       \
  GRADRIG_EACH_ROUNDING(GRADRIG_TO_INTEGER, __##word##2char, T, float, signed char)    \
  GRADRIG_EACH_ROUNDING(GRADRIG_TO_INTEGER, __##word##2uchar, T, float, unsigned char) \
  GRADRIG_EACH_ROUNDING(GRADRIG_TO_FLOAT16, __float2##word, float, T)                  \
  GRADRIG_INTEGER16(T, word, short, short)                                             \
  GRADRIG_INTEGER16(T, word, ushort, unsigned short)                                   \
  GRADRIG_INTEGER16(T, word, int, int)                                                 \
  GRADRIG_INTEGER16(T, word, uint, unsigned)                                           \
  GRADRIG_INTEGER16(T, word, ll, long long)                                            \
  GRADRIG_INTEGER16(T, word, ull, unsigned long long)                                  \
  inline T __float2##word(float a) { return a; }                                       \
  inline T __double2##word(double a) { return a; }                                     \
  inline float __##word##2float(T a) { return a; }                                     \
  inline short __##word##_as_short(T a) { return static_cast<short>(a.bits); }         \
  inline unsigned short __##word##_as_ushort(T a) { return a.bits; }                   \
  inline T __ushort_as_##word(unsigned short a) { return T##_raw{a}; }                 \
  inline T __short_as_##word(short a) { return __ushort_as_##word(a); }                \
  GRADRIG_SHUFFLE16(T, __shfl_sync)                                                    \
  GRADRIG_SHUFFLE16(T, __shfl_up_sync)                                                 \
  GRADRIG_SHUFFLE16(T, __shfl_down_sync)                                               \
  GRADRIG_SHUFFLE16(T, __shfl_xor_sync)                                                \
  GRADRIG_PAIR16(T, T##2, word)                                                        \
  GRADRIG_ARITHMETIC16(T)
#define GRADRIG_PAIR16(T, Pair, word)            \
  template <typename = void>                     \
  Pair make_##word##2(T a, T b) {                \
    return {a, b};                               \
  }                                              \
  template <typename = void>                     \
  Pair __halves2##word##2(T a, T b) {            \
    return {a, b};                               \
  }                                              \
  template <typename = void>                     \
  Pair __##word##2##word##2(T a) {               \
    return {a, a};                               \
  }                                              \
  template <typename = void>                     \
  Pair __float2##word##2_rn(float a) {           \
    return {a, a};                               \
  }                                              \
  template <typename = void>                     \
  Pair __floats2##word##2_rn(float a, float b) { \
    return {a, b};                               \
  }                                              \
  template <typename = void>                     \
  Pair __float22##word##2_rn(float2 a) {         \
    return {a.x, a.y};                           \
  }                                              \
  template <typename = void>                     \
  float2 __##word##22float2(Pair a) {            \
    return {a.x, a.y};                           \
  }                                              \
  template <typename = void>                     \
  float __low2float(Pair a) {                    \
    return a.x;                                  \
  }                                              \
  template <typename = void>                     \
  float __high2float(Pair a) {                   \
    return a.y;                                  \
  }                                              \
  template <typename = void>                     \
  T __low2##word(Pair a) {                       \
    return a.x;                                  \
  }                                              \
  template <typename = void>                     \
  T __high2##word(Pair a) {                      \
    return a.y;                                  \
  }                                              \
  template <typename = void>                     \
  Pair __low2##word##2(Pair a) {                 \
    return {a.x, a.x};                           \
  }                                              \
  template <typename = void>                     \
  Pair __high2##word##2(Pair a) {                \
    return {a.y, a.y};                           \
  }                                              \
  template <typename = void>                     \
  Pair __lows2##word##2(Pair a, Pair b) {        \
    return {a.x, b.x};                           \
  }                                              \
  template <typename = void>                     \
  Pair __highs2##word##2(Pair a, Pair b) {       \
    return {a.y, b.y};                           \
  }                                              \
  template <typename = void>                     \
  Pair __lowhigh2highlow(Pair a) {               \
    return {a.y, a.x};                           \
  }                                              \
  template <typename = void>                     \
  Pair __h2div(Pair a, Pair b) {                 \
    return a / b;                                \
  }                                              \
  template <typename = void>                     \
  Pair __hisnan2(Pair a) {                       \
    return {a.x != a.x, a.y != a.y};             \
  }
#define GRADRIG_ARITHMETIC16(T)                                                         \
  template <typename = void>                                                            \
  T __hdiv(T a, T b) {                                                                  \
    return a / b;                                                                       \
  }                                                                                     \
  template <typename = void>                                                            \
  bool __hisnan(T a) {                                                                  \
    return std::isnan(float{a});                                                        \
  }                                                                                     \
  template <typename = void>                                                            \
  int __hisinf(T a) {                                                                   \
    return __builtin_isinf_sign(float{a});                                              \
  }                                                                                     \
  GRADRIG_BINARY16(T, __hadd, , a + b)                                                  \
  GRADRIG_BINARY16(T, __hsub, , a - b)                                                  \
  GRADRIG_BINARY16(T, __hmul, , (a * b))                                                \
  GRADRIG_BINARY16(T, __hadd, _rn, a + b)                                               \
  GRADRIG_BINARY16(T, __hsub, _rn, a - b)                                               \
  GRADRIG_BINARY16(T, __hmul, _rn, (a * b))                                             \
  GRADRIG_BINARY16(T, __hadd, _sat, __saturatef(a + b))                                 \
  GRADRIG_BINARY16(T, __hsub, _sat, __saturatef(a - b))                                 \
  GRADRIG_BINARY16(T, __hmul, _sat, __saturatef(a* b))                                  \
  GRADRIG_BINARY16(T, __hmax, , builtins::maximum(a, b))                                \
  GRADRIG_BINARY16(T, __hmin, , -builtins::maximum(-a, -b))                             \
  GRADRIG_BINARY16(T, __hmax, _nan, __hisnan(a) || __hisnan(b) ? T(NAN) : __hmax(a, b)) \
  GRADRIG_BINARY16(T, __hmin, _nan, __hisnan(a) || __hisnan(b) ? T(NAN) : __hmin(a, b)) \
  GRADRIG_TERNARY16(T, , sum)                                                           \
  GRADRIG_TERNARY16(T, _sat, __saturatef(sum))                                          \
  GRADRIG_TERNARY16(T, _relu, sum < 0 ? T(0) : sum)                                     \
  GRADRIG_COMPARISON16(T, eq, a == b)                                                   \
  GRADRIG_COMPARISON16(T, ne, a<b || a> b)                                              \
  GRADRIG_COMPARISON16(T, neu, a != b)                                                  \
  GRADRIG_COMPARISON16(T, ltu, !(a >= b))                                               \
  GRADRIG_COMPARISON16(T, leu, !(a > b))                                                \
  GRADRIG_COMPARISON16(T, gtu, !(a <= b))                                               \
  GRADRIG_COMPARISON16(T, geu, !(a < b))                                                \
  GRADRIG_COMPARISON16(T, lt, a < b)                                                    \
  GRADRIG_COMPARISON16(T, le, a <= b)                                                   \
  GRADRIG_COMPARISON16(T, gt, a > b)                                                    \
  GRADRIG_COMPARISON16(T, ge, a >= b)                                                   \
  GRADRIG_UNARY16(T, __hneg, __hneg2, -a)                                               \
  GRADRIG_UNARY16(T, __habs, __habs2, fabsf(a))                                         \
  GRADRIG_UNARY16(T, hrint, h2rint, nearbyintf(a))                                      \
  GRADRIG_UNARY16(T, hfloor, h2floor, floorf(a))                                        \
  GRADRIG_UNARY16(T, hceil, h2ceil, ceilf(a))                                           \
  GRADRIG_UNARY16(T, htrunc, h2trunc, truncf(a))                                        \
  GRADRIG_UNARY16(T, hsqrt, h2sqrt, sqrtf(a))                                           \
  GRADRIG_UNARY16(T, hrsqrt, h2rsqrt, 1 / sqrtf(a))                                     \
  GRADRIG_UNARY16(T, hrcp, h2rcp, 1 / a)                                                \
  GRADRIG_UNARY16(T, hexp, h2exp, expf(a))                                              \
  GRADRIG_UNARY16(T, hexp2, h2exp2, exp2f(a))                                           \
  GRADRIG_UNARY16(T, hlog, h2log, logf(a))                                              \
  GRADRIG_UNARY16(T, hlog2, h2log2, log2f(a))                                           \
  GRADRIG_UNARY16(T, htanh, h2tanh, tanhf(a))                                           \
  GRADRIG_UNARY16(T, hexp10, h2exp10, exp10f(a))                                        \
  GRADRIG_UNARY16(T, hlog10, h2log10, log10f(a))                                        \
  GRADRIG_UNARY16(T, hsin, h2sin, sinf(a))                                              \
  GRADRIG_UNARY16(T, hcos, h2cos, cosf(a))
// NOLINTEND(bugprone-reserved-identifier, bugprone-macro-parentheses,
// readability-identifier-naming, google-explicit-constructor)
