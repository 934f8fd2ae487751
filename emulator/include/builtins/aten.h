// What a file of kernels takes from PyTorch's headers, for a program that has no PyTorch.
#pragma once

#include <cuda_bf16.h>
#include <cuda_runtime.h>

#include <iostream>
#include <stdexcept>
#include <vector>

namespace c10 {

using Half = __half;
using BFloat16 = __nv_bfloat16;

namespace cuda {

// NOLINTNEXTLINE(readability-identifier-naming): as in PyTorch
inline cudaStream_t getCurrentCUDAStream(int /*device*/ = -1) {
  return gradrig::builtins::pool_stream();
}

}  // namespace cuda
}  // namespace c10

namespace at = c10;

#define TORCH_CHECK(holds, ...) \
  ((holds) ? void() : throw std::runtime_error("TORCH_CHECK failed: " #holds))
#define C10_CUDA_CHECK(call) TORCH_CHECK((call) == cudaSuccess)
#define AT_CUDA_CHECK C10_CUDA_CHECK
#define C10_CUDA_KERNEL_LAUNCH_CHECK() C10_CUDA_CHECK(cudaGetLastError())
