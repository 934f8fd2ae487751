#include "sim/base/vectors.hpp"

#include <Eigen/Core>
#include <cmath>
#include <numeric>

#include "sim/base/tiles.hpp"

namespace gradrig {
namespace {

auto view(std::span<const double> values) {
  return Eigen::Map<const Eigen::VectorXd>(values.data(), std::ssize(values));
}

}  // namespace

double norm(std::span<const double> values) {
  double squares = 0;
  for (const double value : values) {
    squares += value * value;
  }
  const bool safe = std::isnan(squares) || (squares > 0x1p-900 && squares < 0x1p900);
  return safe || values.empty() ? std::sqrt(squares) : view(values).stableNorm();
}

double distance(std::span<const double> a, std::span<const double> b) {
  std::vector<double> difference(a.begin(), a.end());
  add_share(difference, b, -1);
  return norm(difference);
}

void add_share(std::span<double> total, std::span<const double> values, double divisor) {
  for (std::size_t i = 0; i < total.size(); ++i) {
    total[i] += values[i] / divisor;
  }
}

Tensor times(const Tensor& tensor, double factor) {
  Tensor product = Tensor::uninitialized(tensor.dtype(), tensor.size());
  for_each_tile(tensor.size(), [&](std::int64_t offset, std::span<double> values) {
    tensor.read(offset, values);
    for (double& value : values) {
      value *= factor;
    }
    product.write(offset, values);
  });
  return product;
}

double dot(std::span<const double> a, std::span<const double> b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

}  // namespace gradrig
