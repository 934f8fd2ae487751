#pragma once

#include <cuda_runtime.h>

#include <gradrig/tensor.hpp>

#include "gpu/kernels/passes.hpp"

// Gram-Schmidt in float64, projecting twice, for all of a bucket's matrices in one launch.
// `workspace` is float64, and as long as the factors.

namespace gradrig::gpu {

/// Orthonormalises each kept Q into `buffers.qs` and, row-major, `bases`. Redraws dead columns.
void orthonormalize_qs(const PassBuffers& buffers, const Tensor& bases, std::uint32_t seed,
                       std::int64_t iteration, const Tensor& workspace, cudaStream_t stream);

/// Orthonormalises each P in place. A dead column, or one shrunk to length `epsilon`, becomes zero.
void orthonormalize_ps(const PassBuffers& buffers, double epsilon, const Tensor& workspace,
                       cudaStream_t stream);

}  // namespace gradrig::gpu
