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
  std::array<double, kChunkSize> space;
  for_each_chunk(out.size(), [&](std::int64_t offset, std::span<double> chunk) {
    a.read(offset, chunk);
    b.read(offset, std::span(space).first(chunk.size()));
    Values first(chunk.data(), std::ssize(chunk));
    const Values second(space.data(), std::ssize(chunk));
    first = formula(first, second);
    out.write(offset, chunk);
  });
}

inline void add(const Tensor& out, const Tensor& a, const Tensor& b) {
  compute(out, a, b, [](const Values& x, const Values& y) { return x + y; });
}

inline void divide(const Tensor& tensor, double divisor) {
  for_each_chunk(tensor.size(), [&](std::int64_t offset, std::span<double> chunk) {
    tensor.read(offset, chunk);
    Values(chunk.data(), std::ssize(chunk)) /= divisor;
    tensor.write(offset, chunk);
  });
}

}  // namespace gradrig
