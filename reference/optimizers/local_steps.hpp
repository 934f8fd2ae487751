// The steps that each rank takes by itself between two syncs: SGD with momentum.
#pragma once

#include "reference/optimizers/laws.hpp"
#include "reference/optimizers/optimizer.hpp"

namespace gradrig::reference {

std::vector<Option> local_step_options(std::vector<Option> others);

/// A rank whose gradient overflowed skips the step, without telling the other ranks.
void take_local_step(Update& update, const Options& options);

namespace laws {

/// Checks a rank's new momentum, and returns its weights after the local step.
Exact after_local_step(const Observed& step, int rank);

/// Why nothing has been compressed yet. Empty from the first sync on.
std::string before_first_sync(const BucketInfo& info);

}  // namespace laws
}  // namespace gradrig::reference
