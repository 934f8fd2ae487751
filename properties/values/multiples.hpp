#pragma once

#include "properties/values/law_run.hpp"

namespace gradrig {

/// Holds a subject that is nearly exact, up to a factor, to the factor 1. It goes on from the run
/// that is checked. In a steady job it also tries small gradients, and ranks of unequal sizes.
void check_multiples(const RunContext& context, Tally& tally);

/// Finds a single step, such as a periodic one, whose result is another multiple of the mean than
/// in the steps round it. The gradients must be new at each step, and alike in size.
Checker begin_odd_steps();

}  // namespace gradrig
