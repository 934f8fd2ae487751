#pragma once

#include <Eigen/Core>
#include <gradrig/random.hpp>
#include <gradrig/tensor.hpp>
#include <optional>

// Thin factors, in float64.

namespace gradrig {

using Matrix = Eigen::MatrixXd;

Matrix load_matrix(const Tensor& row_major, Eigen::Index rows, Eigen::Index columns);
void store_matrix(const Tensor& row_major, const Matrix& matrix);

/// Gram-Schmidt, projecting twice. A column that depends on the earlier ones, or whose remainder
/// is no longer than `epsilon`, becomes zero. Values that are not finite spread as NaN.
Matrix orthonormalized(Matrix columns, double epsilon);

/// Like orthonormalized(), but first replaces a dead column with uniform draws, in `columns` too.
Matrix orthonormalized_with_redraws(Matrix& columns, const CounterRng& draws);

}  // namespace gradrig
