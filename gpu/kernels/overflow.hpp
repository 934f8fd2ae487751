#pragma once

#include <cuda_runtime.h>

#include <gradrig/tensor.hpp>

// Skipping a step that overflowed. The decision is `flag`, one float32 on the device.

namespace gradrig::gpu {

/// Raises the flag if a value is not finite. It never lowers it.
void flag_overflow(const Tensor& flag, const Tensor& values, cudaStream_t stream);

void fill_nan_if_flagged(const Tensor& flag, const Tensor& values, cudaStream_t stream);

}  // namespace gradrig::gpu
