#pragma once

#include <Eigen/Core>
#include <array>
#include <gradrig/tensor.hpp>

#include "sim/base/tiles.hpp"

// Element-wise arithmetic on host tensors of any dtype: computed in float64, rounded once. For a
// single operation that gives the bits of computing in the tensor's own dtype.

namespace gradrig {

using Values = Eigen::Map<Eigen::ArrayXd>;

/// out = formula(a, b), on Eigen arrays. `out` may be `a` or `b`.
template <typename Formula>
void compute(const Tensor& out, const Tensor& a, const Tensor& b, Formula formula) {
  std::array<double, kTileSize> space;
  for_each_tile(out.size(), [&](std::int64_t offset, std::span<double> tile) {
    a.read(offset, tile);
    b.read(offset, std::span(space).first(tile.size()));
    Values first(tile.data(), std::ssize(tile));
    const Values second(space.data(), std::ssize(tile));
    first = formula(first, second);
    out.write(offset, tile);
  });
}

inline void add(const Tensor& out, const Tensor& a, const Tensor& b) {
  compute(out, a, b, [](const Values& x, const Values& y) { return x + y; });
}

inline void divide(const Tensor& tensor, double divisor) {
  for_each_tile(tensor.size(), [&](std::int64_t offset, std::span<double> tile) {
    tensor.read(offset, tile);
    Values(tile.data(), std::ssize(tile)) /= divisor;
    tensor.write(offset, tile);
  });
}

}  // namespace gradrig
