#pragma once

#include "sim/scenario/layouts.hpp"
#include "sim/scenario/scenario.hpp"

// How DistributedDataParallel groups parameters into buckets.

namespace gradrig {

/// The parameters with these ids, end to end.
BucketLayout bucket_of(const Model& model, const std::vector<int>& ids, int index, bool is_last);

/// A bucket for each parameter, in order of id.
Layout layout_by_parameter(const Model& model);

/// The layout of a new DDP, which has not yet seen a backward pass.
Layout initial_layout(const Scenario& scenario);

/// The layout that follows the order in which rank 0's gradients became ready.
Layout rebuilt_layout(const Scenario& scenario);

/// How many iterations a new DDP runs before its one rebuild. Empty if it never rebuilds.
std::optional<int> iterations_before_rebuild(const DdpSettings& ddp);

/// The layout that DDP adopts just before this iteration, after a resume or by its rebuild.
std::optional<Layout> new_layout_at(const Scenario& scenario, int iteration);

}  // namespace gradrig
