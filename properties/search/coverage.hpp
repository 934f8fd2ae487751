#pragma once

#include <span>
#include <string_view>

#include "sim/scenario/scenario.hpp"
#include "sim/step/summary.hpp"

namespace gradrig {

/// A situation that a case may reach. Their counts show what a passing campaign has covered.
struct CoveragePoint {
  std::string_view name;
  std::function<bool(const Scenario&, const RunSummary&)> met;
};

std::span<const CoveragePoint> coverage_points();

}  // namespace gradrig
