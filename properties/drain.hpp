#pragma once

#include "properties/property.hpp"

namespace gradrig {

/// Conservation for a subject whose residual cannot be seen.
Checker begin_drain(const RunContext& context);

}  // namespace gradrig
