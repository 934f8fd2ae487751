#pragma once

#include <Eigen/Core>
#include <gradrig/dtype.hpp>
#include <stdexcept>
#include <type_traits>

// The C++ types that hold each dtype on the host.

namespace gradrig {

/// Calls `function` with a value of the type that stores `dtype`.
template <typename Function>
void with_storage(DType dtype, Function function) {
  switch (dtype) {
    case DType::float64:
      return function(0.0);
    case DType::float32:
      return function(0.0F);
    case DType::float16:
      return function(Eigen::half{});
    case DType::bfloat16:
      return function(Eigen::bfloat16{});
    case DType::uint8:
      throw std::invalid_argument("a uint8 tensor holds packed bytes, and not numbers");
  }
}

template <typename T>
using Intermediate = std::conditional_t<std::is_same_v<T, double>, double, float>;

template <typename T>
T narrow(double value) {
  return static_cast<T>(static_cast<Intermediate<T>>(value));
}

template <typename T>
double widen(T value) {
  return static_cast<Intermediate<T>>(value);
}

}  // namespace gradrig
