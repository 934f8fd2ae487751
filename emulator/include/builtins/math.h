// Arithmetic that CUDA adds to <math.h>. The fast, inexact intrinsics are computed in full.
#pragma once

#include <builtins/atomics.h>
#include <builtins/rounding.h>
// NOLINTBEGIN(modernize-deprecated-headers): kernels call these without std::
#include <assert.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
// NOLINTEND(modernize-deprecated-headers)

#include <algorithm>
#include <bit>
#include <utility>

// NOLINTBEGIN(bugprone-reserved-identifier, bugprone-macro-parentheses,
// readability-identifier-naming) The C library declares these names, but does not export them.
#define __expf expf
#define __exp10f exp10f
#define __logf logf
#define __log2f log2f
#define __log10f log10f
#define __powf powf
#define __sinf sinf
#define __cosf cosf
#define __tanf tanf
#define __tanhf tanhf
#define __sincosf sincosf

#define CUDART_INF_F HUGE_VALF
#define CUDART_INF HUGE_VAL
#define CUDART_NAN_F NAN
#define CUDART_NAN static_cast<double>(NAN)
#define CUDART_MAX_NORMAL_F __FLT_MAX__
#define CUDART_MIN_DENORM_F __FLT_DENORM_MIN__
#define CUDART_L2E_F 1.442695041F
#define CUDART_LN2_F 0.693147181F
#define CUDART_PI_F 3.141592654F
#define CUDART_PI M_PI

namespace gradrig::builtins {

/// nvcc has no overload for an integer with a float.
template <typename A, typename B>
concept Alike =
    (std::is_floating_point_v<A> && std::is_floating_point_v<B>) ||
    ((std::is_integral_v<A> || std::is_enum_v<A>) && (std::is_integral_v<B> || std::is_enum_v<B>));

template <typename T>
constexpr T lesser(T a, T b) {
  return b < a || a != a ? b : a;
}  // NOLINT(misc-redundant-expression)
template <typename T>
constexpr T greater(T a, T b) {
  return b > a || a != a ? b : a;
}  // NOLINT(misc-redundant-expression)

}  // namespace gradrig::builtins

namespace gradrig::emulator {

template <typename A, builtins::Alike<A> B>
constexpr auto min(A a, B b) {
  return builtins::lesser<decltype(+a + +b)>(a, b);
}
template <typename A, builtins::Alike<A> B>
constexpr auto max(A a, B b) {
  return builtins::greater<decltype(+a + +b)>(a, b);
}

// These are templates, so that an overload from the program or the C library wins.
template <typename = void>
unsigned umin(unsigned a, unsigned b) {
  return min(a, b);
}
template <typename = void>
unsigned umax(unsigned a, unsigned b) {
  return max(a, b);
}
template <typename = void>
unsigned long long ullmin(unsigned long long a, unsigned long long b) {
  return min(a, b);
}
template <typename = void>
unsigned long long ullmax(unsigned long long a, unsigned long long b) {
  return max(a, b);
}
template <typename = void>
long long llmin(long long a, long long b) {
  return min(a, b);
}
template <typename = void>
long long llmax(long long a, long long b) {
  return max(a, b);
}

template <typename = void>
float rsqrtf(float x) {
  return 1 / sqrtf(x);
}
template <typename Real>
auto rsqrt(Real x) {
  return 1 / std::sqrt(x);
}
template <typename = void>
float normcdff(float x) {
  return erfcf(-x / sqrtf(2)) / 2;
}
template <typename = void>
double normcdf(double x) {
  return erfc(-x / sqrt(2)) / 2;
}
template <typename = void>
void sincospif(float x, float* sine, float* cosine) {
  *sine = static_cast<float>(sin(M_PI * x));
  *cosine = static_cast<float>(cos(M_PI * x));
}
template <typename = void>
float sinpif(float x) {
  return static_cast<float>(sin(M_PI * x));
}
template <typename = void>
float cospif(float x) {
  return static_cast<float>(cos(M_PI * x));
}

template <typename = void>
float fdividef(float a, float b) {
  return a / b;
}
inline float __fdividef(float a, float b) { return a / b; }
inline float __saturatef(float x) { return fminf(fmaxf(x, 0), 1); }
inline float __frsqrt_rn(float x) { return static_cast<float>(1 / sqrt(double{x})); }

#define GRADRIG_ARITHMETIC(letter, Real)                           \
  inline Real __##letter##add_rn(Real a, Real b) { return a + b; } \
  inline Real __##letter##sub_rn(Real a, Real b) { return a - b; } \
  inline Real __##letter##mul_rn(Real a, Real b) { return a * b; } \
  inline Real __##letter##div_rn(Real a, Real b) { return a / b; } \
  inline Real __##letter##rcp_rn(Real a) { return 1 / a; }         \
  inline Real __##letter##sqrt_rn(Real a) { return std::sqrt(a); }
GRADRIG_ARITHMETIC(f, float)
GRADRIG_ARITHMETIC(d, double)
#undef GRADRIG_ARITHMETIC

#define GRADRIG_ROUNDED(what, rounding, ...) \
  builtins::compute(builtins::Arithmetic::what, builtins::Rounding::rounding, __VA_ARGS__)
// A product adds a zero of its own sign, so that a zero result keeps that sign.
#define GRADRIG_DIRECTED(to, letter, fma_name, Real)                                     \
  inline Real fma_name##_##to(Real a, Real b, Real c) {                                  \
    return GRADRIG_ROUNDED(fma, to, a, b, c);                                            \
  }                                                                                      \
  inline Real __##letter##add_##to(Real a, Real b) { return fma_name##_##to(a, 1, b); }  \
  inline Real __##letter##sub_##to(Real a, Real b) { return fma_name##_##to(a, 1, -b); } \
  inline Real __##letter##mul_##to(Real a, Real b) {                                     \
    return fma_name##_##to(a, b, std::copysign(Real{0}, a * b));                         \
  }                                                                                      \
  inline Real __##letter##div_##to(Real a, Real b) {                                     \
    return GRADRIG_ROUNDED(divide, to, a, b, b);                                         \
  }                                                                                      \
  inline Real __##letter##rcp_##to(Real a) { return __##letter##div_##to(1, a); }        \
  inline Real __##letter##sqrt_##to(Real a) { return GRADRIG_ROUNDED(sqrt, to, a, a, a); }
#define GRADRIG_EACH_DIRECTION(...) \
  GRADRIG_DIRECTED(rz, __VA_ARGS__) \
  GRADRIG_DIRECTED(ru, __VA_ARGS__) GRADRIG_DIRECTED(rd, __VA_ARGS__)
GRADRIG_EACH_DIRECTION(f, __fmaf, float)
GRADRIG_EACH_DIRECTION(d, __fma, double)
#undef GRADRIG_EACH_DIRECTION
#undef GRADRIG_DIRECTED
#undef GRADRIG_ROUNDED

inline float __fmaf_rn(float a, float b, float c) { return fmaf(a, b, c); }
inline double __fma_rn(double a, double b, double c) { return fma(a, b, c); }

#define GRADRIG_FROM_REAL(Real)                                                    \
  GRADRIG_EACH_ROUNDING(GRADRIG_TO_INTEGER, __##Real##2int, Real, Real, int)       \
  GRADRIG_EACH_ROUNDING(GRADRIG_TO_INTEGER, __##Real##2uint, Real, Real, unsigned) \
  GRADRIG_EACH_ROUNDING(GRADRIG_TO_INTEGER, __##Real##2ll, Real, Real, long long)  \
  GRADRIG_EACH_ROUNDING(GRADRIG_TO_INTEGER, __##Real##2ull, Real, Real, unsigned long long)
#define GRADRIG_TO_FLOAT(rounding, name, From)                                                   \
  inline float name##2float_##rounding(From value) {                                             \
    return std::bit_cast<float>(builtins::encode(builtins::to_double(value), builtins::kFloat32, \
                                                 builtins::Rounding::rounding));                 \
  }
#define GRADRIG_FROM_INTEGER(name, From)              \
  GRADRIG_EACH_ROUNDING(GRADRIG_TO_FLOAT, name, From) \
  inline double name##2double_rn(From value) { return static_cast<double>(value); }
GRADRIG_FROM_REAL(float)
GRADRIG_FROM_REAL(double)
GRADRIG_EACH_ROUNDING(GRADRIG_TO_FLOAT, __double, double)
GRADRIG_FROM_INTEGER(__int, int)
GRADRIG_FROM_INTEGER(__uint, unsigned)
GRADRIG_FROM_INTEGER(__ll, long long)
GRADRIG_FROM_INTEGER(__ull, unsigned long long)
#undef GRADRIG_FROM_REAL
#undef GRADRIG_TO_FLOAT
#undef GRADRIG_FROM_INTEGER

inline int __float_as_int(float x) { return __builtin_bit_cast(int, x); }
inline unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
inline float __int_as_float(int x) { return __builtin_bit_cast(float, x); }
inline float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
inline long long __double_as_longlong(double x) { return __builtin_bit_cast(long long, x); }
inline double __longlong_as_double(long long x) { return __builtin_bit_cast(double, x); }
inline int __double2hiint(double x) { return static_cast<int>(__double_as_longlong(x) >> 32); }
inline int __double2loint(double x) { return static_cast<int>(__double_as_longlong(x)); }
inline double __hiloint2double(int high, int low) {
  return __longlong_as_double((static_cast<long long>(high) << 32) | static_cast<unsigned>(low));
}

inline int __popc(unsigned x) { return std::popcount(x); }
inline int __popcll(unsigned long long x) { return std::popcount(x); }
inline int __clz(unsigned x) { return std::countl_zero(x); }
inline int __clzll(unsigned long long x) { return std::countl_zero(x); }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __ffsll(long long x) { return __builtin_ffsll(x); }
inline unsigned long long __brevll(unsigned long long x) {
  unsigned long long reversed = 0;
  for (int bit = 0; bit < 64; ++bit, x >>= 1) {
    reversed = (reversed << 1) | (x & 1);
  }
  return reversed;
}
inline unsigned __brev(unsigned x) { return __brevll(x) >> 32; }
inline int __mulhi(int a, int b) { return static_cast<int>((1LL * a * b) >> 32); }
inline unsigned __umulhi(unsigned a, unsigned b) { return (1ULL * a * b) >> 32; }
inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
  return (static_cast<__uint128_t>(a) * b) >> 64;
}
inline long long __mul64hi(long long a, long long b) {
  return static_cast<long long>((static_cast<__int128_t>(a) * b) >> 64);
}
inline unsigned __sad(int a, int b, unsigned sum) { return sum + llabs(0LL + a - b); }
inline unsigned __usad(unsigned a, unsigned b, unsigned sum) { return sum + llabs(0LL + a - b); }
inline unsigned __umul24(unsigned a, unsigned b) { return (a & 0xFFFFFF) * (b & 0xFFFFFF); }
inline int __mul24(int a, int b) { return static_cast<int>(1LL * (a << 8 >> 8) * (b << 8 >> 8)); }
inline unsigned __funnelshift_l(unsigned low, unsigned high, unsigned shift) {
  return (((1ULL * high << 32) | low) << (shift & 31)) >> 32;
}
inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift) {
  return ((1ULL * high << 32) | low) >> (shift & 31);
}
inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selector) {
  unsigned result = 0;
  for (int i = 0; i < 4; ++i) {
    result |= ((((1ULL * high << 32) | low) >> (8 * ((selector >> (4 * i)) & 7))) & 0xFF)
              << (8 * i);
  }
  return result;
}

template <builtins::Word T>
T __dp4a(T a, T b, std::type_identity_t<T> sum) {
  for (int shift = 0; shift < 32; shift += 8) {
    sum = builtins::wrapping_sum<T>(sum, (a << shift >> 24) * (b << shift >> 24));
  }
  return sum;
}

}  // namespace gradrig::emulator
// NOLINTEND(bugprone-reserved-identifier, bugprone-macro-parentheses,
// readability-identifier-naming)
