#pragma once

#include <Eigen/Core>
#include <gradrig/tensor.hpp>

namespace gradrig {

/// The values that a codec is given on the reference back end.
inline Eigen::Map<Eigen::ArrayXf> floats_of(const Tensor& values) {
  return {static_cast<float*>(values.data()), values.size()};
}

}  // namespace gradrig
