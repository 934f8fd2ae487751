#pragma once

#include "properties/property.hpp"

namespace gradrig {

inline constexpr const char* kOldLossScale =
    "when the loss scale is halved, the residual stays in the old scale, and so counts double";

/// Conservation for a subject with no contract. Checks nothing in a run with an overflow.
Checker begin_drain(const RunContext& context);

}  // namespace gradrig
