#pragma once

#include <cuda_runtime.h>

#include <gradrig/tensor.hpp>

#include "gpu/kernels/units.hpp"

// PowerSGD's first and last pass over a bucket, with error feedback fused into them.

namespace gradrig::gpu {

struct PassBuffers {
  DeviceUnits units;
  DType residual_dtype;
  Tensor values;  ///< The gradients, until the results replace them.
  Tensor owed;    ///< Each matrix M, and then the units that are sent whole.
  Tensor ps;
  Tensor qs;     ///< Each Q transposed, so that its loads line up with those of a row of M.
  Tensor flags;  ///< A float32 for each unit.
};

/// M = gradient + residual, and P = M Q.
void owe_and_multiply(const PassBuffers& buffers, cudaStream_t stream);

/// The result is P Qᵀ, or M for a unit that is sent whole. What it leaves unsent becomes the
/// residual, and Q is kept. If any of it is not finite, the state stays and the result is NaN.
/// That is decided on the device, so the host never waits.
void expand_and_keep(const PassBuffers& buffers, cudaStream_t stream);

}  // namespace gradrig::gpu
