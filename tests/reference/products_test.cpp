#include "reference/powersgd/products.hpp"

#include "tests/support/subjects.hpp"

namespace gradrig::test {
namespace {

/// Small integers, whose products and sums are exact in any order.
Matrix integers(Eigen::Index rows, Eigen::Index columns, int seed) {
  return Matrix::NullaryExpr(rows, columns, [=](Eigen::Index i, Eigen::Index j) {
    return static_cast<double>(CounterRng(seed, i).bits(j) % 7) - 3;
  });
}

Tensor stored(const Matrix& matrix, DType dtype) {
  Tensor tensor = Tensor::uninitialized(dtype, matrix.size());
  store_matrix(tensor, matrix);
  return tensor;
}

void expect_products(DType dtype, int rows, int columns, int rank) {
  const Matrix gradient = integers(rows, columns, 1);
  const Matrix kept =
      fuses(dtype, dtype) ? integers(rows, columns, 2) : Matrix::Zero(rows, columns);
  const Matrix owed = gradient + kept;
  const Matrix p = integers(rows, rank, 3);
  const Matrix q = integers(columns, rank, 4);
  const Tensor m = stored(gradient, dtype);
  const Tensor residual = fuses(dtype, dtype) ? stored(kept, dtype) : Tensor();

  EXPECT_EQ(times(m, q, residual), owed.lazyProduct(q));
  EXPECT_EQ(transposed_times(m, p), owed.transpose().lazyProduct(p));
  store_product(m, p, q, residual);
  const Matrix sent = p.lazyProduct(q.transpose());
  EXPECT_EQ(load_matrix(m, rows, columns), sent);
  if (!residual.empty()) {
    EXPECT_EQ(load_matrix(residual, rows, columns), owed - sent);
  }
}

TEST(Products, AreEigensAtEveryRankAndTail) {
  for (const DType dtype : {DType::float64, DType::float32, DType::bfloat16}) {
    for (const int rank : {1, 3, 4, 5, 9}) {
      for (const auto& [rows, columns] :
           {std::pair(1, 1), {4, 8}, {7, 19}, {10, 64}, {131, 3}, {2, 1035}}) {
        expect_products(dtype, rows, columns, rank);
      }
    }
  }
}

// Summed in float32 from end to end, these would be off by about 1%.
TEST(Products, KeepTheBoundOfOneBlockAtAnyLength) {
  constexpr int kLength = 1 << 20;
  const Tensor m = stored(Matrix::Constant(kLength, 1, 0.1), DType::float32);
  const double exact = kLength * double{0.1F};
  const double bound = kTermsPerBlock * traits(DType::float32).roundoff * exact;
  EXPECT_NEAR(times(m, Matrix::Ones(kLength, 1))(0, 0), exact, bound);
  EXPECT_NEAR(transposed_times(m, Matrix::Ones(kLength, 1))(0, 0), exact, bound);
}

TEST(Products, ClampAResidualThatWouldOverflow) {
  const double largest = traits(DType::float32).largest;
  const Tensor residual = tensor_of({0, 0});
  store_product(tensor_of({largest, -largest}), Matrix{{1.0}}, Matrix{{-1e38}, {1e38}}, residual);
  EXPECT_THAT(residual.values(), ElementsAre(largest, -largest));
}

}  // namespace
}  // namespace gradrig::test
