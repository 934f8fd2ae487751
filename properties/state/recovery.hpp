#pragma once

#include "properties/property.hpp"

namespace gradrig {

/// Names the first tensor that a black box keeps, and that is not finite.
std::optional<std::string> spoiled_state(const Step& step);

/// Checks that a black box recovers from an overflow. This is required for an overflow in the
/// user's own trace, and for any overflow if the job has float16 or the subject claims to be safe.
Checker begin_recovery(const RunContext& context);

}  // namespace gradrig
