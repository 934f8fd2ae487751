#include <gradrig/elements.cuh>

#include "gpu/kernels/overflow.hpp"

namespace gradrig::gpu {
namespace {

template <typename T>
__global__ void flag_overflow_kernel(std::int64_t count, float* flag, const T* values) {
  if (const std::int64_t i = element_index(); i < count && !isfinite(widen(values[i]))) {
    atomicExch(flag, 1);
  }
}

template <typename T>
__global__ void fill_nan_if_flagged_kernel(std::int64_t count, const float* flag, T* values) {
  if (const std::int64_t i = element_index(); i < count && *flag != 0) {
    values[i] = narrow<T>(NAN);
  }
}

float* flag_of(const Tensor& flag) { return static_cast<float*>(flag.data()); }

}  // namespace

void flag_overflow(const Tensor& flag, const Tensor& values, cudaStream_t stream) {
  with_elements(values, [&]<typename T>(T* input) {
    launch_per_element(flag_overflow_kernel<T>, values.size(), stream, flag_of(flag), input);
  });
}

void fill_nan_if_flagged(const Tensor& flag, const Tensor& values, cudaStream_t stream) {
  with_elements(values, [&]<typename T>(T* output) {
    launch_per_element(fill_nan_if_flagged_kernel<T>, values.size(), stream, flag_of(flag), output);
  });
}

}  // namespace gradrig::gpu
