// PyTorch's casts, from CUDA's: E4M3 saturates, E5M2 overflows to infinity, and NaN keeps its sign.
#pragma once

#include <cuda_fp16.h>
#include <cuda_fp8.h>

#include <bit>
#include <cstdint>

namespace gradrig::gpu {

__device__ inline std::uint32_t to_fp8(float value, bool e5m2) {
  const std::uint32_t code = e5m2 ? __nv_cvt_float_to_fp8(value, __NV_NOSAT, __NV_E5M2)
                                  : __nv_cvt_float_to_fp8(value, __NV_SATFINITE, __NV_E4M3);
  return (isnan(value) ? 127U : code) | (std::bit_cast<std::uint32_t>(value) >> 31U << 7U);
}

__device__ inline float from_fp8(std::uint32_t code, bool e5m2) {
  return __half2float(__half(__nv_cvt_fp8_to_halfraw(static_cast<__nv_fp8_storage_t>(code),
                                                     e5m2 ? __NV_E5M2 : __NV_E4M3)));
}

}  // namespace gradrig::gpu
