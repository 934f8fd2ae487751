#pragma once

#include <gradrig/subject.hpp>

#include "properties/cases/overrides.hpp"

namespace gradrig {

/// The work budget for a Python hook's generated cases: about 7 seconds on one core.
inline constexpr std::int64_t kUsualInterpretedWork = 25'000;

/// A budget of some seconds: fewer cases on a GPU back end, and fewer for a large --model.
std::int64_t usual_cases(const Subject& subject, const ScenarioOverrides& overrides);

}  // namespace gradrig
