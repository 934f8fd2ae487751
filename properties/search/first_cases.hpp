#pragma once

#include "properties/search/case.hpp"
#include "properties/search/overrides.hpp"

namespace gradrig {

/// What a search begins with, so that a short one is no matter of luck: a plain case, the limits of
/// ranks, magnitude, size and length, and each pair of events. The subject may refuse some.
std::vector<Case> first_cases(const Subject& subject, const ScenarioOverrides& overrides,
                              std::uint64_t seed);

}  // namespace gradrig
