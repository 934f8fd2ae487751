#include "reference/powersgd/matrices.hpp"

#include <cmath>
#include <stdexcept>

#include "compressors/powersgd/plan.hpp"
#include "sim/base/huge_pages.hpp"
#include "sim/base/storage.hpp"

namespace gradrig {
namespace {

/// Calls `visit(entry, value)` on each entry of the matrix and its place in the tensor.
template <typename Dense, typename Visit>
void with_row_major(const Tensor& tensor, Dense& matrix, Visit visit) {
  if (tensor.size() < matrix.size() || !tensor.on_host()) {
    throw std::out_of_range("the matrix does not fit the tensor");
  }
  with_storage(tensor.dtype(), [&]<typename T>(T /*storage*/) {
    T* value = static_cast<T*>(tensor.data());
    for (Eigen::Index i = 0; i < matrix.rows(); ++i) {
      for (Eigen::Index j = 0; j < matrix.cols(); ++j) {
        visit(matrix(i, j), *value++);
      }
    }
  });
}

/// Makes column `j` orthonormal to the earlier ones. Returns false, and makes it zero, if it is
/// dead.
bool extend_basis(Matrix& basis, Eigen::Index j, double epsilon) {
  auto column = basis.col(j);
  // A power of two brings the largest entry near 1, so that squares neither overflow nor vanish.
  int exponent = 0;
  if (const double peak = column.cwiseAbs().maxCoeff(); std::isfinite(peak)) {
    std::frexp(peak, &exponent);
  }
  // Scale in two steps, since the whole factor may be out of range.
  column = (column * std::ldexp(1.0, -exponent / 2)) * std::ldexp(1.0, (exponent / 2) - exponent);

  const double length = column.norm();
  for (int pass = 0; pass < 2; ++pass) {
    for (Eigen::Index earlier = 0; earlier < j; ++earlier) {
      column -= basis.col(earlier).dot(column) * basis.col(earlier);
    }
  }
  const double remainder = j == 0 ? length : column.norm();
  const bool dead = std::isfinite(length) && remainder <= std::max(kDeadColumnRatio * length,
                                                                   std::ldexp(epsilon, -exponent));
  if (dead) {
    column.setZero();
  } else {
    column /= remainder;
  }
  return !dead;
}

}  // namespace

Matrix load_matrix(const Tensor& row_major, Eigen::Index rows, Eigen::Index columns) {
  Matrix matrix(rows, columns);
  prefer_huge_pages(matrix.data(), matrix.size() * sizeof(double));
  with_row_major(row_major, matrix, [](double& entry, auto value) { entry = widen(value); });
  return matrix;
}

void store_matrix(const Tensor& row_major, const Matrix& matrix) {
  with_row_major(row_major, matrix,
                 []<typename T>(double entry, T& value) { value = narrow<T>(entry); });
}

Matrix orthonormalized(Matrix columns, double epsilon) {
  for (Eigen::Index j = 0; j < columns.cols(); ++j) {
    extend_basis(columns, j, epsilon);
  }
  return columns;
}

Matrix orthonormalized_with_redraws(Matrix& columns, const CounterRng& draws) {
  Matrix basis = columns;
  for (Eigen::Index j = 0; j < columns.cols(); ++j) {
    if (!extend_basis(basis, j, 0)) {
      for (Eigen::Index i = 0; i < columns.rows(); ++i) {
        columns(i, j) = (2 * draws.uniform((i * columns.cols()) + j)) - 1;
      }
      basis.col(j) = columns.col(j);
      extend_basis(basis, j, 0);
    }
  }
  return basis;
}

}  // namespace gradrig
