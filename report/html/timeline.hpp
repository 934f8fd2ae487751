#pragma once

#include "report/markup.hpp"
#include "sim/step/summary.hpp"

namespace gradrig::report {

/// The ranks' collectives in one iteration, in order of issue. That is the iteration of any fault,
/// and then what each rank was doing is marked.
Markup draw_timeline(const RunSummary& run, int ranks);

}  // namespace gradrig::report
