#pragma once

#include "compressors/powersgd/plan.hpp"
#include "sim/step/comparison.hpp"

namespace gradrig::reference {

/// Checks one compressed bucket. Factors are never compared between the two sides: where a matrix
/// is close to rank-deficient, right implementations disagree on them entirely. Each stage of the
/// checked side is instead held to that stage's own inputs, and where the problem is well
/// conditioned the two results must also be close. docs/reference/search.md gives the bounds.
void compare_powersgd(const BucketComparison& comparison, const Plan& plan, double epsilon);

}  // namespace gradrig::reference
