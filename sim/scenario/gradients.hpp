#pragma once

#include "sim/scenario/scenario.hpp"

namespace gradrig {

/// Writes the scenario's gradient for `key` into a host tensor: zeros if it is unused.
void fill_gradient(const Scenario& scenario, const GradientKey& key, const Tensor& gradient);

}  // namespace gradrig
