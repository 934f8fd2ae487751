#pragma once

#include "compressors/codecs/composition.hpp"
#include "sim/step/comparison.hpp"

namespace gradrig::reference {

/// Every rank's messages must have the same bytes on both sides, and then results and state must be
/// equal, or within rounding if the unit is `all_reduced`. Where a scale that is summed in float64
/// has rounded the other way, the codes may differ, and the unit is inconclusive.
void compare_unit(const BucketComparison& comparison, const CodedUnit& unit, bool all_reduced);

}  // namespace gradrig::reference
