#pragma once

#include <gradrig/contract.hpp>

#include "compressors/powersgd/plan.hpp"

namespace gradrig::reference {

/// What follows from a plan alone: which slots are lossless, the headroom, and warm-up.
Guarantees planned_guarantees(const BucketInfo& info, const PowerSgdOptions& options,
                              Grouping grouping, const Plan& plan);

/// The contract of powersgd and batched-powersgd.
Contract powersgd_contract(Grouping grouping);

}  // namespace gradrig::reference
