#pragma once

#include "properties/cases/case.hpp"
#include "properties/cases/overrides.hpp"

namespace gradrig {

/// The valid cases that are one step simpler and keep the overrides, biggest reduction first. Each
/// step lowers a measure that no step raises, so shrinking always ends.
std::vector<Case> simpler_cases(const Case& original, const ScenarioOverrides& overrides);

}  // namespace gradrig
