#pragma once

#include "report/markup.hpp"
#include "sim/step/summary.hpp"

namespace gradrig::report {

/// Draws the ranks' collectives in one iteration, in order of issue. After a fault, it draws that
/// iteration and marks what each rank was doing.
Markup draw_timeline(const RunSummary& run, int ranks);

}  // namespace gradrig::report
