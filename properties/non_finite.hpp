// Helpers for the properties that deal with inf and NaN.
#pragma once

#include "properties/property.hpp"

namespace gradrig {

/// These throw a Violation at the first element that is inf or NaN.
void require_finite(const Symptom& what, Where where, const Tensor& tensor);
void require_finite_results(const Symptom& what, const BucketStep& bucket);

/// Infinite if some rank's gradient is not finite.
double largest_input(const BucketStep& bucket);

/// Whether some gradient of the step, or some result of rank 0, is not finite.
bool has_overflowed_input(const Transition& transition);
bool has_overflowed_result(const Transition& transition);

}  // namespace gradrig
