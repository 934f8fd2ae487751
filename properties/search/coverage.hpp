#pragma once

#include <span>
#include <string_view>

#include "sim/scenario/scenario.hpp"
#include "sim/step/summary.hpp"

namespace gradrig {

/// Something that a case may meet. Counting them shows what a passing campaign has tried.
struct CoveragePoint {
  std::string_view name;
  std::function<bool(const Scenario&, const RunSummary&)> met;
};

std::span<const CoveragePoint> coverage_points();

}  // namespace gradrig
