#pragma once

#include <gradrig/subject.hpp>

#include "sim/base/rng.hpp"
#include "sim/scenario/scenario.hpp"

// Generates what decides a scenario's buckets.

namespace gradrig {

/// Longer than a 16-bit index can address.
inline constexpr std::int64_t kLongTensor = 70'000;

/// Sizes at which code may take another path: the subject's own constants, largest first, and then
/// some powers of two.
std::vector<std::int64_t> boundary_sizes(const Subject& subject);

/// A few parameters in any dtypes and ready order. They are small, but now and then one is long,
/// or is at or beside one of `boundaries`.
Model any_model(Rng& rng, const std::vector<std::int64_t>& boundaries);

/// Random DDP settings, whose caps give the model one bucket, a few, or one for each parameter.
DdpSettings any_ddp_settings(Rng& rng, const Model& model);

}  // namespace gradrig
