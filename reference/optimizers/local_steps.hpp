// The steps that each rank takes by itself between two syncs: SGD with momentum.
#pragma once

#include "reference/optimizers/laws.hpp"
#include "reference/optimizers/optimizer.hpp"

namespace gradrig::reference {

std::vector<Option> local_step_options(std::vector<Option> others);

/// A rank whose gradient overflowed leaves it out, and tells no other.
void take_local_step(Update& update, const Options& options);

namespace laws {

/// A rank's weights after its local step, whose momentum this checks.
Exact after_local_step(const Observed& step, int rank);

/// Why nothing has been compressed yet. Empty from the first sync on.
std::string before_first_sync(const BucketInfo& info);

}  // namespace laws
}  // namespace gradrig::reference
