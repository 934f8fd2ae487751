#pragma once

#include "properties/diff.hpp"

namespace gradrig {

/// Compares the results of two subjects whose states have nothing in common, so that each runs on
/// by itself. A rounding can tip a choice, such as a level or a top k, so the reference also runs
/// on gradients that are a few roundings off. Where that moves its own results, they are compared
/// only weakly, in norm.
Diff diff_results(const Scenario& scenario, const Subject& subject, const Subject& reference,
                  const ExamineOptions& options = {});

}  // namespace gradrig
