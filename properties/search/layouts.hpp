#pragma once

#include "sim/base/rng.hpp"
#include "sim/scenario/scenario.hpp"

// Generates what decides a scenario's buckets.

namespace gradrig {

/// A few parameters, small but for now and then a long one, in any dtypes and ready order.
Model any_model(Rng& rng);

/// With limits that give this model one bucket, a few, or one for each parameter.
DdpSettings any_ddp_settings(Rng& rng, const Model& model);

}  // namespace gradrig
