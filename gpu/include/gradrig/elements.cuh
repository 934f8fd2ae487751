#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <algorithm>
#include <gradrig/cuda.hpp>
#include <gradrig/tensor.hpp>
#include <launch.cuh>
#include <stdexcept>

// The four element types on the device, and launches of one thread per element.

namespace gradrig::gpu {

/// The type that arithmetic on T is done in.
template <typename T>
using Wide = std::conditional_t<std::is_same_v<T, double>, double, float>;

template <typename T>
__device__ Wide<T> widen(T value) {
  if constexpr (std::is_same_v<T, __half>) {
    return __half2float(value);
  } else if constexpr (std::is_same_v<T, __nv_bfloat16>) {
    return __bfloat162float(value);
  } else {
    return value;
  }
}

/// Converts to the 16-bit types through float, as the host does.
template <typename T, typename Real>
__device__ T narrow(Real value) {
  if constexpr (std::is_same_v<T, __half>) {
    return __float2half_rn(static_cast<float>(value));
  } else if constexpr (std::is_same_v<T, __nv_bfloat16>) {
    return __float2bfloat16_rn(static_cast<float>(value));
  } else {
    return static_cast<T>(value);
  }
}

/// Calls `function` with `data` as a pointer to the type that stores `dtype`.
template <typename Function>
void with_elements(DType dtype, void* data, Function function) {
  switch (dtype) {
    case DType::float64:
      return function(static_cast<double*>(data));
    case DType::float32:
      return function(static_cast<float*>(data));
    case DType::float16:
      return function(static_cast<__half*>(data));
    case DType::bfloat16:
      return function(static_cast<__nv_bfloat16*>(data));
    case DType::uint8:
      throw std::invalid_argument("a uint8 tensor holds packed bytes, and not numbers");
  }
}

template <typename Function>
void with_elements(const Tensor& tensor, Function function) {
  with_elements(tensor.dtype(), tensor.data(), function);
}

inline constexpr int kBlockSize = 256;

__device__ inline std::int64_t element_index() {
  return (std::int64_t{blockIdx.x} * blockDim.x) + threadIdx.x;
}

/// A block size in whole warps, with no more warps than `count` threads need.
inline unsigned block_size_for(std::int64_t count) {
  return static_cast<unsigned>(
      std::clamp<std::int64_t>((count + kWarp - 1) / kWarp * kWarp, kWarp, kBlockSize));
}

/// Launches `kernel(count, arguments...)` with at least `count` threads. Does nothing for 0.
template <typename... Parameters, typename... Arguments>
void launch_per_element(void (*kernel)(std::int64_t, Parameters...), std::int64_t count,
                        cudaStream_t stream, Arguments... arguments) {
  if (count > 0) {
    const auto blocks = static_cast<unsigned>((count + kBlockSize - 1) / kBlockSize);
    launch(kernel, blocks, block_size_for(count), stream, count, arguments...);
  }
}

}  // namespace gradrig::gpu
