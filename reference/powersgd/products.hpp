#pragma once

#include <gradrig/tensor.hpp>

#include "reference/powersgd/matrices.hpp"

// Products of a large row-major matrix M, held in a tensor of any dtype, with thin factors. Each is
// one pass over M, and sums in a fixed order, so its bits are the same on every machine.

namespace gradrig {

/// The most terms that are summed in float32, unless M is float64. Those sums are added up in
/// float64, so the error does not grow with the size of M.
inline constexpr Eigen::Index kTermsPerBlock = 64;

/// Whether the products can apply the residual in the same pass.
bool fuses(DType matrix, DType residual);

/// M Q. A `residual` is first added to M.
Matrix times(const Tensor& m, const Matrix& q, const Tensor& residual = {});

/// Mᵀ P
Matrix transposed_times(const Tensor& m, const Matrix& p);

/// M = P Qᵀ. A `residual` becomes the old M less the new, clamped to the finite range.
void store_product(const Tensor& m, const Matrix& p, const Matrix& q, const Tensor& residual = {});

}  // namespace gradrig
