#pragma once

#include <cuda_bf16.h>

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming, performance-enum-size)
#define __CUDA_FP8_H__
#define __CUDA_FP8_TYPES_EXIST__

namespace gradrig::emulator {

enum __nv_saturation_t { __NV_NOSAT, __NV_SATFINITE };
enum __nv_fp8_interpretation_t { __NV_E4M3, __NV_E5M2 };
using __nv_fp8_storage_t = unsigned char;
using __nv_fp8x2_storage_t = unsigned short;
using __nv_fp8x4_storage_t = unsigned;

}  // namespace gradrig::emulator

namespace gradrig::builtins {

constexpr Format format_of(__nv_fp8_interpretation_t kind) {
  return kind == __NV_E4M3 ? Format{4, 3, false} : Format{5, 2};
}

/// Packs the values' FP8 codes, with the first in the lowest byte.
template <typename... Reals>
unsigned encode_fp8(__nv_saturation_t saturation, __nv_fp8_interpretation_t kind, Reals... values) {
  unsigned codes = 0;
  int shift = -8;
  ((codes |= encode(to_double(values), format_of(kind), Rounding::rn, saturation == __NV_SATFINITE)
             << (shift += 8)),
   ...);
  return codes;
}

inline float decode_fp8(unsigned codes, int index, __nv_fp8_interpretation_t kind) {
  return decode((codes >> (8 * index)) & 0xFF, format_of(kind));
}

template <__nv_fp8_interpretation_t Kind>
struct Float8 {
  Float8() = default;
  template <typename Number>
    requires kFitsRegister<Number>
  explicit Float8(Number value) : __x(encode_fp8(__NV_SATFINITE, Kind, value)) {}

  template <typename Number>
    requires kFitsRegister<Number>
  explicit operator Number() const {
    if constexpr (std::is_integral_v<Number> && !std::is_same_v<Number, bool>) {
      return to_integer<Number>(decode_fp8(__x, 0, Kind), Rounding::rz);
    } else {
      return static_cast<Number>(decode_fp8(__x, 0, Kind));
    }
  }

  __nv_fp8_storage_t __x;
};

template <__nv_fp8_interpretation_t Kind>
struct Float8x2 {
  Float8x2() = default;
  template <OneOf<float2, double2, __half2, __nv_bfloat162> Pair>
  explicit Float8x2(Pair pair) : __x(encode_fp8(__NV_SATFINITE, Kind, pair.x, pair.y)) {}

  explicit operator float2() const { return {decode_fp8(__x, 0, Kind), decode_fp8(__x, 1, Kind)}; }
  explicit operator __half2() const { return __float22half2_rn(static_cast<float2>(*this)); }

  __nv_fp8x2_storage_t __x;
};

template <__nv_fp8_interpretation_t Kind>
struct Float8x4 {
  Float8x4() = default;
  template <OneOf<float4, double4> Four>
  explicit Float8x4(Four all) : __x(encode_fp8(__NV_SATFINITE, Kind, all.x, all.y, all.z, all.w)) {}
  template <HalfPair Pair>
  explicit Float8x4(Pair low, Pair high) : Float8x4(float4{low.x, low.y, high.x, high.y}) {}

  explicit operator float4() const {
    return {decode_fp8(__x, 0, Kind), decode_fp8(__x, 1, Kind), decode_fp8(__x, 2, Kind),
            decode_fp8(__x, 3, Kind)};
  }

  __nv_fp8x4_storage_t __x;
};

}  // namespace gradrig::builtins

// NOLINTBEGIN(bugprone-macro-parentheses)
#define GRADRIG_FP8(name, Base, kind)           \
  struct name : gradrig::builtins::Base<kind> { \
    using Base::Base;                           \
  };
// NOLINTEND(bugprone-macro-parentheses)
GRADRIG_FP8(__nv_fp8_e4m3, Float8, __NV_E4M3)
GRADRIG_FP8(__nv_fp8_e5m2, Float8, __NV_E5M2)
GRADRIG_FP8(__nv_fp8x2_e4m3, Float8x2, __NV_E4M3)
GRADRIG_FP8(__nv_fp8x2_e5m2, Float8x2, __NV_E5M2)
GRADRIG_FP8(__nv_fp8x4_e4m3, Float8x4, __NV_E4M3)
GRADRIG_FP8(__nv_fp8x4_e5m2, Float8x4, __NV_E5M2)
#undef GRADRIG_FP8

namespace gradrig::emulator {

#define GRADRIG_TO_FP8(name, From, Value, pair_name, FromPair, Pair)                           \
  inline __nv_fp8_storage_t __nv_cvt_##name##_to_fp8(From value, __nv_saturation_t saturation, \
                                                     __nv_fp8_interpretation_t kind) {         \
    return builtins::encode_fp8(saturation, kind, Value(value));                               \
  }                                                                                            \
  inline __nv_fp8x2_storage_t __nv_cvt_##pair_name##_to_fp8x2(                                 \
      FromPair pair, __nv_saturation_t saturation, __nv_fp8_interpretation_t kind) {           \
    return builtins::encode_fp8(saturation, kind, Pair(pair).x, Pair(pair).y);                 \
  }
GRADRIG_TO_FP8(float, float, float, float2, float2, float2)
GRADRIG_TO_FP8(double, double, double, double2, double2, double2)
GRADRIG_TO_FP8(halfraw, __half_raw, __half, halfraw2, __half2_raw, __half2)
GRADRIG_TO_FP8(bfloat16raw, __nv_bfloat16_raw, __nv_bfloat16, bfloat16raw2, __nv_bfloat162_raw,
               __nv_bfloat162)
#undef GRADRIG_TO_FP8

inline __half_raw __nv_cvt_fp8_to_halfraw(__nv_fp8_storage_t code, __nv_fp8_interpretation_t kind) {
  return __half(builtins::decode_fp8(code, 0, kind));
}

inline __half2_raw __nv_cvt_fp8x2_to_halfraw2(__nv_fp8x2_storage_t codes,
                                              __nv_fp8_interpretation_t kind) {
  return __half2(builtins::decode_fp8(codes, 0, kind), builtins::decode_fp8(codes, 1, kind));
}

}  // namespace gradrig::emulator
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming, performance-enum-size)
