#pragma once

#include "properties/cases/case.hpp"
#include "properties/cases/overrides.hpp"
#include "sim/scenario/event_type.hpp"

namespace gradrig {

/// A model whose parameters are named p0, p1 and so on.
Model model_of(const std::vector<Shape>& shapes, DType dtype = DType::float32);

/// An event as near to that iteration and rank as its type allows.
Event event_at(const EventType& type, int iteration, int rank);

/// A number of steps past `usual`, and past any count of steps that the subject names.
int long_run(const Subject& subject, int usual);

/// The fixed cases that start a search, so that a short search does not depend on luck: a plain
/// case, the extremes of ranks, magnitude, size and length, and each pair of events. The subject
/// may refuse some.
std::vector<Case> first_cases(const Subject& subject, const ScenarioOverrides& overrides,
                              std::uint64_t seed);

/// A plain job with the fewest ranks on which the contract says that the hook compresses, if only
/// after a long warm-up.
std::optional<Scenario> least_compressed(const Subject& subject,
                                         const ScenarioOverrides& overrides);

}  // namespace gradrig
