#pragma once

#include "properties/property.hpp"

namespace gradrig {

/// The backend property, on two steps that start from the same state.
void compare_steps(const Transition& reference, const Transition& checked, Tally& tally);

}  // namespace gradrig
