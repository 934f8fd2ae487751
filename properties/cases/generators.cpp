#include "properties/cases/generators.hpp"

#include <rapidcheck/Random.h>
#include <rapidcheck/seq/Create.h>
#include <rapidcheck/shrinkable/Create.h>

#include <algorithm>
#include <cmath>
#include <ranges>

#include "properties/cases/layouts.hpp"
#include "properties/cases/regions.hpp"
#include "properties/cases/shrinking.hpp"
#include "sim/scenario/bucketing.hpp"
#include "sim/scenario/event_type.hpp"
#include "sim/step/bucket_step.hpp"

namespace gradrig {
namespace {

/// Elements, over all ranks, in one iteration of a case; and over all iterations of a long case.
constexpr std::int64_t kMostElements = 1 << 23;
constexpr std::int64_t kMostElementsInLongRun = 1 << 22;

/// The cap on extra steps if the user makes every case steady. Only some then reach their horizon.
constexpr std::int64_t kMostPinnedSteps = 500;

Rng rng_of(rc::Random random) {
  return Rng([random]() mutable { return random.next(); });
}

ByName<std::string> choose_options(Rng& rng, const std::vector<Option>& open) {
  ByName<std::string> chosen;
  for (const Option& option : open) {
    const std::string& value =
        option.samples[rng.percent(50) ? 0 : rng.below(option.samples.size())];
    if (value != option.fallback) {
      chosen[option.name] = value;
    }
  }
  return chosen;
}

/// Calls `visit(bucket, guarantees)` for both of a scenario's layouts, unless the contract refuses.
template <typename Visit>
void for_each_guarantee(const Scenario& scenario, const Subject& subject, int iteration,
                        Visit visit) {
  try {
    for (const Layout& layout : {initial_layout(scenario), rebuilt_layout(scenario)}) {
      for (const BucketLayout& bucket : layout) {
        visit(bucket, subject.guarantees(scenario, bucket, iteration));
      }
    }
  } catch (const UnsupportedError&) {
    return;  // The refusal is reported when the case runs.
  }
}

/// The longest horizon that the contract gives. 0 if it guarantees no delivery.
double horizon(const Scenario& scenario, const Subject& subject) {
  double longest = 0;
  for_each_guarantee(scenario, subject, kLongestShortWarmUp,
                     [&](const BucketLayout& bucket, const Guarantees& guarantees) {
                       for (const Slot& unit : guarantees.backlog ? units_of(bucket, guarantees)
                                                                  : std::vector<Slot>()) {
                         longest = std::max(longest, std::ceil(guarantees.backlog(unit).horizon()));
                       }
                     });
  return longest;
}

/// The elements that one iteration processes, over all ranks.
std::int64_t elements(const Scenario& scenario, const Subject& subject) {
  return std::max<std::int64_t>(
      1, scenario.model.size() * passes_per_element(subject, scenario.ranks));
}

/// The more steps and ranks a long run needs, the rarer it is, so that short ones keep most of the
/// time.
void maybe_steady(Rng& rng, Scenario& scenario, const Subject& subject) {
  if (!rng.percent(25)) {
    return;
  }
  const double steps = horizon(scenario, subject);
  if (steps > 0 && rng.percent(100 * 40 / (steps * scenario.ranks)) &&
      steps * static_cast<double>(elements(scenario, subject)) <= kMostElementsInLongRun) {
    scenario.steady = true;
    scenario.iterations += static_cast<int>(steps);
  }
}

Case generate(Rng& rng, const Subject& subject, const std::vector<Option>& open,
              const std::vector<std::int64_t>& sizes, const ScenarioOverrides& overrides) {
  Case generated{{any_model(rng, sizes)}, subject.name(), choose_options(rng, open)};
  const std::shared_ptr<const Subject> varied = generated.subject(subject);
  const Subject& chosen = *varied;
  Scenario& scenario = generated.scenario;

  // The overrides are applied after each stage, because the next one builds on it.
  overrides.apply(scenario);
  scenario.ranks = rng.percent(2) ? 64 : rng.one_of({1, 2, 2, 3, 4, 4, rng.between(5, 9), 8});
  scenario.ranks = elements(scenario, chosen) > kMostElements ? 2 : scenario.ranks;
  overrides.limit_ranks(scenario);
  scenario.ddp = any_ddp_settings(rng, scenario.model);
  scenario.pattern =
      rng.percent(25) ? Pattern::normal : static_cast<Pattern>(rng.below(kWords<Pattern>.size()));
  scenario.schedule = rng.percent(30) ? Schedule::overlapped : Schedule::ordered;
  // Real gloo has two workers. Python searches are short, so mostly use more, or a deadlock would
  // hide every race.
  scenario.workers = !overrides.any_ddp ? rng.one_of({2, 8, 8, 8, 8}) : rng.one_of({1, 2, 2, 4, 8});
  scenario.seed = rng.bits() % 1'000'000;
  overrides.make_room(scenario);
  overrides.apply(scenario);

  const int first_compressed = warm_up(scenario, chosen);
  scenario.iterations = first_compressed + rng.between(2, 5);
  overrides.make_room(scenario);
  if (overrides.trace) {
    scenario.iterations = passes_in(*overrides.trace) / (scenario.no_sync() + 1);
  } else if (overrides.steady.value_or(false)) {
    const std::int64_t most =
        std::min(kMostPinnedSteps, kMostElementsInLongRun / elements(scenario, chosen));
    scenario.iterations +=
        static_cast<int>(std::min(horizon(scenario, chosen), static_cast<double>(most)));
  } else {
    maybe_steady(rng, scenario, chosen);
  }
  overrides.apply(scenario);

  for (const EventType& type : event_types()) {
    if (type.generate != nullptr) {
      type.generate(rng, scenario, first_compressed);
    }
  }
  overrides.apply(scenario);
  return generated;
}

}  // namespace

int warm_up(const Scenario& scenario, const Subject& subject) {
  const BucketLayout bucket = initial_layout(scenario).front();
  const auto treatment = [&](int iteration) {
    const Guarantees guarantees = subject.guarantees(scenario, bucket, iteration);
    return std::tuple(guarantees.idle_reason, guarantees.lossless, guarantees.depends_on_layout);
  };
  try {
    const auto eventual = treatment(kLongestShortWarmUp);
    int iteration = 0;
    while (treatment(iteration) != eventual) {
      ++iteration;
    }
    return iteration;
  } catch (const UnsupportedError&) {
    return 0;
  }
}

int whole_warm_up(const Scenario& scenario, const Subject& subject) {
  const BucketLayout bucket = initial_layout(scenario).front();
  const auto is_idle = [&](int iteration) {
    return !subject.guarantees(scenario, bucket, iteration).idle_reason.empty();
  };
  try {
    if (!subject.capabilities().has_contract && is_idle(kLongestShortWarmUp) &&
        !is_idle(kLongestWarmUp + 1)) {
      const auto iterations = std::views::iota(kLongestShortWarmUp, kLongestWarmUp + 2);
      return *std::ranges::partition_point(iterations, is_idle);
    }
  } catch (const UnsupportedError&) {
    return 0;
  }
  return warm_up(scenario, subject);
}

rc::Shrinkable<Case> shrinkable(Case value, const ScenarioOverrides& overrides) {
  return rc::shrinkable::shrinkRecur(std::move(value), [overrides](const Case& original) {
    return rc::seq::fromContainer(simpler_cases(original, overrides));
  });
}

std::int64_t passes_per_element(const Subject& subject, int ranks) {
  bool packs = false;
  for_each_guarantee({Model::sequential({{"typical", {256, 256}}})}, subject, kLongestShortWarmUp,
                     [&](const BucketLayout& /*bucket*/, const Guarantees& guarantees) {
                       packs = guarantees.packs;
                     });
  return std::int64_t{ranks} * (packs ? ranks : 1);
}

rc::Gen<Case> cases(const Subject& subject, const ScenarioOverrides& overrides) {
  return [&subject, open = subject.open_options(), sizes = boundary_sizes(subject), overrides](
             const rc::Random& random, int /*size*/) {
    Rng rng = rng_of(random);
    return shrinkable(generate(rng, subject, open, sizes, overrides), overrides);
  };
}

std::optional<Case> bias_case(const Subject& subject, const ScenarioOverrides& overrides,
                              std::uint64_t seed, int draws) {
  constexpr int kAttempts = 50;
  Rng rng = rng_of(rc::Random::Key{seed, ~0ULL, 0, 0});
  Case candidate{{Model::sequential({{"p0", {6, 8}}, {"p1", {21}}})}, subject.name()};
  Scenario& scenario = candidate.scenario;
  scenario.steady = true;
  scenario.seed = rng.bits() % 1'000'000;
  overrides.apply(scenario);
  scenario.iterations = static_cast<int>(
      std::clamp<std::int64_t>(2 * kMostElementsInLongRun / elements(scenario, subject), 1, draws));
  if (const int first = whole_warm_up(scenario, subject); first > kLongestShortWarmUp) {
    scenario.iterations += first;
  }
  overrides.make_room(scenario);
  overrides.apply(scenario);

  // Try the default options first. Hoeffding's bound on a mean is about 3.6 * spread / sqrt(draws),
  // and must be below half of a value for the test to detect anything.
  const double widest = std::sqrt(scenario.iterations) / 7.2;
  std::optional<Case> blunt;
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    std::optional<double> spread;
    for_each_guarantee(scenario, *candidate.subject(subject), scenario.iterations - 1,
                       [&](const BucketLayout& bucket, const Guarantees& guarantees) {
                         if (guarantees.distribution) {
                           const Slot unit = units_of(bucket, guarantees).front();
                           const std::vector<double> ones(unit.size, 1);
                           spread =
                               ones.empty() ? 0 : guarantees.distribution(unit, ones)[0].spread;
                         }
                       });
    if (spread && (std::isnan(*spread) || *spread <= widest)) {
      return candidate;
    }
    if (spread && !blunt) {
      blunt = candidate;
    }
    candidate.options = choose_options(rng, subject.open_options());
  }
  return blunt;
}

std::vector<Case> varied_law_cases(const Subject& subject, const ScenarioOverrides& overrides,
                                   std::uint64_t seed, std::int64_t count) {
  constexpr int kSpareAttempts = 100;
  Rng rng = rng_of(rc::Random::Key{seed, ~1ULL, 0, 0});
  std::vector<Case> all;
  for (int attempt = 0; std::ssize(all) < count && attempt < count + kSpareAttempts; ++attempt) {
    const DType dtype =
        rng.one_of({DType::float32, DType::bfloat16, DType::float16, DType::float64});
    Case value{{law_model(dtype)}, subject.name(), choose_options(rng, subject.open_options())};
    Scenario& scenario = value.scenario;
    scenario.ranks = rng.one_of({2, 3, 4, 8});
    scenario.seed = rng.bits() % 1'000'000;
    overrides.for_laws().apply(scenario);
    const std::shared_ptr<const Subject> chosen = value.subject(subject);
    scenario.iterations = std::max(2, warm_up(scenario, *chosen) + 1);
    // A sample such as k=0 tests an edge, and is not meant to deliver anything.
    bool sends = false;
    for_each_guarantee(scenario, *chosen, scenario.iterations,
                       [&](const BucketLayout& /*bucket*/, const Guarantees& guarantees) {
                         sends = sends || guarantees.payload_bytes != 0;
                       });
    if (sends) {
      all.push_back(std::move(value));
    }
  }
  return all;
}

}  // namespace gradrig
