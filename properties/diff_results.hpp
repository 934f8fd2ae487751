#pragma once

#include "properties/diff.hpp"

namespace gradrig {

/// Compares the results of two subjects whose states are unrelated, so each runs independently. One
/// rounding can flip a choice, such as a level or a top-k index, so the reference also runs on
/// gradients that are a few roundings off. Where that changes its results, they are compared only
/// weakly, in norm.
Diff diff_results(const Scenario& scenario, const Subject& subject, const Subject& reference,
                  const ExamineOptions& options = {});

}  // namespace gradrig
