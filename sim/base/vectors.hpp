#pragma once

#include <gradrig/tensor.hpp>
#include <span>
#include <vector>

// Arithmetic on float64 values, for checks and contracts.

namespace gradrig {

/// The Euclidean norm, with no overflow or underflow in the squares.
double norm(std::span<const double> values);

double distance(std::span<const double> a, std::span<const double> b);

/// total += values / divisor. Dividing first keeps huge sums finite.
void add_share(std::span<double> total, std::span<const double> values, double divisor);

/// A new tensor of the same dtype.
Tensor times(const Tensor& tensor, double factor);

double dot(std::span<const double> a, std::span<const double> b);

}  // namespace gradrig
