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

/// The same, but a dead column is first replaced, in `columns` too, by uniform draws.
Matrix orthonormalized_with_redraws(Matrix& columns, const CounterRng& draws);

}  // namespace gradrig
