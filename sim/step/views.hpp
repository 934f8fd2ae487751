// Converts between a step's per-parameter and per-bucket views.
#pragma once

#include <gradrig/subject.hpp>

namespace gradrig {

/// Gives each parameter a bucket of its own. Throws FaultError if a rank has no result.
void derive_buckets(Step& step, const StepInput& input);

/// The tensors are views of the buckets. A result of the wrong length gives its parameters none.
void derive_parameters(Step& step, const Model& model);

/// For an optimiser: gives every rank the mean of their results for that bucket. Does nothing if a
/// result has the wrong size or dtype, so that the checks see it.
void average_results(Step& step, int index);

}  // namespace gradrig
