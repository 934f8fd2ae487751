#pragma once

#include <cmath>

#include "sim/scenario/scenario.hpp"

namespace gradrig {

/// The magnitudes of Pattern::limits, of which the seed chooses one. The first fits float16 with
/// little to spare, and the last is the largest value of the parameter's own dtype.
inline constexpr auto kLimits = std::to_array<double>(
    {64'000, 65'504, 32'768, 2048, 448, 256, 128, 1, 0x1p-14, 0x1p-24, 0x1p-126, 0x1p64, HUGE_VAL});

/// Writes the scenario's gradient for `key` into a host tensor: zeros if it is unused.
void fill_gradient(const Scenario& scenario, const GradientKey& key, const Tensor& gradient);

}  // namespace gradrig
