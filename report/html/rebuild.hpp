#pragma once

#include <string_view>

#include "report/markup.hpp"
#include "sim/step/summary.hpp"

namespace gradrig::report {

/// Draws the run's first layout beside the next one, with a line for each parameter's move. Marks
/// the parameter named `culprit`.
Markup draw_rebuild(const RunSummary& run, std::string_view culprit);

}  // namespace gradrig::report
