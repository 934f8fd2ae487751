#pragma once

#include "properties/search/case.hpp"
#include "properties/search/overrides.hpp"

namespace gradrig {

/// What a search begins with, so that a short one is no matter of luck: a plain case, the limits of
/// ranks, magnitude, size and length, and each pair of events. The subject may refuse some.
std::vector<Case> first_cases(const Subject& subject, const ScenarioOverrides& overrides,
                              std::uint64_t seed);

/// A plain job with the fewest ranks on which the contract says that the hook compresses, if only
/// after a long warm-up.
std::optional<Scenario> least_compressed(const Subject& subject,
                                         const ScenarioOverrides& overrides);

}  // namespace gradrig
