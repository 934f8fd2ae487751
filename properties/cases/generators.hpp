#pragma once

#include <rapidcheck/Gen.h>

#include <optional>

#include "properties/cases/case.hpp"
#include "properties/cases/overrides.hpp"

namespace gradrig {

/// Every case waits for a warm-up this long. Only a few, on a tiny model, wait for a longer one.
inline constexpr int kLongestShortWarmUp = 32;
inline constexpr int kLongestWarmUp = 20'000;
/// gradrig waits this many steps for a sync, or for a change that comes only now and then.
inline constexpr int kLongestPeriod = 1100;

/// Scenarios of every kind that DDP and the overrides allow, with the hook's open options varied
/// too. The compressor may refuse one, and odd overrides may make one invalid. They shrink by
/// simpler_cases(). The subject must outlive the generator.
rc::Gen<Case> cases(const Subject& subject, const ScenarioOverrides& overrides = {});

rc::Shrinkable<Case> shrinkable(Case value, const ScenarioOverrides& overrides);

/// The iterations of the hook's warm-up. 0 if it has none, or a long one.
int warm_up(const Scenario& scenario, const Subject& subject);
/// Like warm_up(), but includes a black box's long warm-up. With a contract, the search can vary
/// the warm-up option instead.
int whole_warm_up(const Scenario& scenario, const Subject& subject);

/// A cost estimate for time budgets. With packed messages, each rank decodes every rank's message.
std::int64_t passes_per_element(const Subject& subject, int ranks);

/// A case that repeats the same small gradients about `draws` times, with options for which the
/// contract declares a distribution. Empty if there are no such options.
std::optional<Case> bias_case(const Subject& subject, const ScenarioOverrides& overrides,
                              std::uint64_t seed, int draws);

/// Up to `count` steady jobs on law_model(), with other options, dtypes and ranks. Of the overrides
/// they take only the ranks, the dtype and DDP's settings.
std::vector<Case> varied_law_cases(const Subject& subject, const ScenarioOverrides& overrides,
                                   std::uint64_t seed, std::int64_t count);

}  // namespace gradrig
