// A step by parameter and by bucket, each from the other.
#pragma once

#include <gradrig/subject.hpp>

namespace gradrig {

/// Gives each parameter a bucket of its own. Throws FaultError if a rank has no result.
void derive_buckets(Step& step, const StepInput& input);

/// The tensors are views of the buckets. A result of the wrong length gives its parameters none.
void derive_parameters(Step& step, const Model& model);

/// For an optimiser: gives every rank the mean of their results for that bucket, unless one has a
/// wrong size or dtype to show.
void average_results(Step& step, int index);

}  // namespace gradrig
