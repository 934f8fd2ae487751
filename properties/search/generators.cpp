#include "properties/search/generators.hpp"

#include <rapidcheck/seq/Create.h>
#include <rapidcheck/shrinkable/Create.h>

#include <algorithm>
#include <cmath>

#include "properties/search/layouts.hpp"
#include "properties/search/shrinking.hpp"
#include "sim/scenario/bucketing.hpp"
#include "sim/step/bucket_step.hpp"

namespace gradrig {
namespace {

/// Elements, over all ranks, in one iteration of a case; and over all iterations of a long case.
constexpr std::int64_t kMostElements = 1 << 23;
constexpr std::int64_t kMostElementsInLongRun = 1 << 22;

/// Where every case is steady, only some can wait for their horizon.
constexpr std::int64_t kMostPinnedSteps = 500;

ByName<std::string> open_options(Dice& dice, const Recipe& recipe) {
  ByName<std::string> chosen;
  for (const Option& option : recipe.compressor().options) {
    if (!option.samples.empty() && !recipe.options().given(option.name)) {
      const std::string& value =
          option.samples[dice.percent(50) ? 0 : dice.below(option.samples.size())];
      if (value != option.fallback) {
        chosen[option.name] = value;
      }
    }
  }
  return chosen;
}

/// Calls `visit(bucket, promise)` for both of a scenario's layouts, unless the contract refuses.
template <typename Visit>
void for_each_promise(const Scenario& scenario, const Recipe& recipe, int iteration, Visit visit) {
  try {
    for (const Layout& layout : {initial_layout(scenario), rebuilt_layout(scenario)}) {
      for (const BucketLayout& bucket : layout) {
        visit(bucket, recipe.promise(bucket, iteration, scenario.ranks, scenario.ddp.version));
      }
    }
  } catch (const Refusal&) {
    return;  // Whoever runs the case meets the refusal too.
  }
}

/// The iterations of the hook's warm-up. 0 if it has none, or too long a one.
int warm_up(const Scenario& scenario, const Recipe& recipe) {
  const BucketLayout bucket = initial_layout(scenario).front();
  const auto treatment = [&](int iteration) {
    const Promise promise = recipe.promise(bucket, iteration, scenario.ranks, scenario.ddp.version);
    return std::tuple(promise.idle_reason, promise.lossless, promise.depends_on_layout);
  };
  try {
    const auto eventual = treatment(kLongestWarmUp);
    int iteration = 0;
    while (treatment(iteration) != eventual) {
      ++iteration;
    }
    return iteration;
  } catch (const Refusal&) {
    return 0;
  }
}

/// The longest horizon that the contract gives. 0 if it promises no delivery.
double horizon(const Scenario& scenario, const Recipe& recipe) {
  double longest = 0;
  for_each_promise(
      scenario, recipe, kLongestWarmUp, [&](const BucketLayout& bucket, const Promise& promise) {
        for (const Slot& unit : promise.backlog ? units_of(bucket, promise) : std::vector<Slot>()) {
          longest = std::max(longest, std::ceil(promise.backlog(unit).horizon()));
        }
      });
  return longest;
}

/// What an iteration has to go through, over all ranks.
std::int64_t elements(const Scenario& scenario, const Recipe& recipe) {
  return std::max<std::int64_t>(1,
                                scenario.model.size() * passes_per_element(recipe, scenario.ranks));
}

/// The more steps and ranks a long run needs, the rarer it is, so that short ones keep most of the
/// time.
void maybe_steady(Dice& dice, Scenario& scenario, const Recipe& recipe) {
  if (!dice.percent(25)) {
    return;
  }
  const double steps = horizon(scenario, recipe);
  if (steps > 0 && dice.percent(100 * 40 / (steps * scenario.ranks)) &&
      steps * static_cast<double>(elements(scenario, recipe)) <= kMostElementsInLongRun) {
    scenario.steady = true;
    scenario.iterations += static_cast<int>(steps);
  }
}

void add_unused(Dice& dice, Scenario& scenario) {
  for (int times = dice.between(1, 3); times > 0; --times) {
    const int iteration = scenario.ddp.static_graph ? kEvery : dice.below(scenario.iterations);
    const int rank = dice.percent(40) ? kEvery : dice.below(scenario.ranks);
    scenario.events.push_back(
        {Event::Kind::unused, {iteration, rank, dice.below(scenario.model.parameters.size())}});
  }
}

void add_upset(Dice& dice, Scenario& scenario, int first_compressed) {
  const auto kind = dice.one_of(
      {Event::Kind::zeros, Event::Kind::zeros, Event::Kind::infinity, Event::Kind::nan});
  // State is at its most fragile when it is first made.
  const int iteration = dice.percent(60) ? std::min(first_compressed, scenario.iterations - 1)
                                         : dice.below(scenario.iterations);
  const bool zeros = kind == Event::Kind::zeros;
  const int rank = zeros && dice.percent(85) ? kEvery : dice.below(scenario.ranks);
  const int parameter =
      zeros && dice.percent(50) ? kEvery : dice.below(scenario.model.parameters.size());
  scenario.events.push_back({kind, {iteration, rank, parameter}});
}

/// Recorded gradients stay as they are.
void vary_gradients(Dice& dice, Scenario& scenario, int first_compressed) {
  scenario.no_sync = dice.percent(12) ? dice.between(1, 3) : 0;
  if ((scenario.ddp.static_graph || scenario.ddp.find_unused_parameters) && dice.percent(70)) {
    add_unused(dice, scenario);
  }
  if (dice.percent(scenario.steady ? 60 : 30)) {
    add_upset(dice, scenario, first_compressed);
  }
}

/// Lets the pinned events happen, and an iteration follow them.
void make_room(const Pins& pins, Scenario& scenario) {
  int last = pins.resumes.empty() ? 0 : *pins.resumes.rbegin();
  for (const auto& [kind, where] : pins.events) {
    last = std::max(last, where.iteration);
    scenario.ranks = std::max(scenario.ranks, where.rank + 1);
  }
  scenario.iterations = std::max(scenario.iterations, last + 2);
}

Case generate(Dice& dice, const Recipe& recipe, const Pins& pins) {
  Case generated{{any_model(dice)}, recipe.text(), open_options(dice, recipe)};
  const Recipe chosen(generated.full_hook(), {&recipe.compressor(), 1});
  Scenario& scenario = generated.scenario;

  // The pins are applied after each stage, because the next one builds on it.
  pins.apply(scenario);
  scenario.ranks = dice.percent(2) ? 64 : dice.one_of({1, 2, 2, 3, 4, 4, dice.between(5, 9), 8});
  scenario.ranks = elements(scenario, chosen) > kMostElements ? 2 : scenario.ranks;
  scenario.ddp = any_ddp_settings(dice, scenario.model);
  scenario.pattern =
      dice.percent(25) ? Pattern::normal : static_cast<Pattern>(dice.below(kWords<Pattern>.size()));
  scenario.schedule = dice.percent(30) ? Schedule::overlapped : Schedule::ordered;
  // Real gloo has two, and a foreign search is short: a deadlock must not hide every race.
  scenario.workers = pins.real_ddp ? dice.one_of({2, 8, 8, 8, 8}) : dice.one_of({1, 2, 2, 4, 8});
  scenario.seed = dice.bits() % 1'000'000;
  make_room(pins, scenario);
  pins.apply(scenario);

  const int first_compressed = warm_up(scenario, chosen);
  scenario.iterations = first_compressed + dice.between(2, 5);
  make_room(pins, scenario);
  if (pins.trace) {
    scenario.iterations = passes_in(*pins.trace) / (scenario.no_sync + 1);
  } else if (pins.steady.value_or(false)) {
    const std::int64_t most =
        std::min(kMostPinnedSteps, kMostElementsInLongRun / elements(scenario, chosen));
    scenario.iterations +=
        static_cast<int>(std::min(horizon(scenario, chosen), static_cast<double>(most)));
  } else {
    maybe_steady(dice, scenario, chosen);
  }
  pins.apply(scenario);

  for (int times = dice.percent(scenario.steady ? 10 : 25) ? dice.one_of({1, 1, 1, 2}) : 0;
       times > 0 && scenario.iterations > 1; --times) {
    scenario.resumes.insert(dice.between(1, scenario.iterations - 1));
  }
  if (!pins.trace) {
    vary_gradients(dice, scenario, first_compressed);
  }
  pins.apply(scenario);
  return generated;
}

rc::Shrinkable<Case> shrinkable(Case value, const Pins& pins) {
  return rc::shrinkable::shrinkRecur(std::move(value), [pins](const Case& original) {
    return rc::seq::fromContainer(simpler_cases(original, pins));
  });
}

}  // namespace

std::int64_t passes_per_element(const Recipe& recipe, int ranks) {
  bool packs = false;
  for_each_promise(
      {Model::sequential({{"typical", {256, 256}}})}, recipe, kLongestWarmUp,
      [&](const BucketLayout& /*bucket*/, const Promise& promise) { packs = promise.packs; });
  return std::int64_t{ranks} * (packs ? ranks : 1);
}

rc::Gen<Case> cases(const Recipe& recipe, const Pins& pins) {
  return [recipe, pins](const rc::Random& random, int /*size*/) {
    Dice dice(random);
    return shrinkable(generate(dice, recipe, pins), pins);
  };
}

std::optional<rc::Shrinkable<Case>> bias_case(const Recipe& recipe, const Pins& pins,
                                              const rc::Random& random, int draws) {
  constexpr int kAttempts = 50;
  Dice dice(random);
  Case candidate{{Model::sequential({{"p0", {6, 8}}, {"p1", {21}}})}, recipe.text()};
  Scenario& scenario = candidate.scenario;
  scenario.steady = true;
  scenario.seed = dice.bits() % 1'000'000;
  pins.apply(scenario);
  scenario.iterations = static_cast<int>(
      std::clamp<std::int64_t>(2 * kMostElementsInLongRun / elements(scenario, recipe), 1, draws));
  make_room(pins, scenario);
  pins.apply(scenario);

  // The options' defaults come first.
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    bool declared = false;
    for_each_promise(scenario, Recipe(candidate.full_hook(), {&recipe.compressor(), 1}),
                     scenario.iterations - 1,
                     [&](const BucketLayout& /*bucket*/, const Promise& promise) {
                       declared = declared || promise.distribution;
                     });
    if (declared) {
      return shrinkable(std::move(candidate), pins);
    }
    candidate.options = open_options(dice, recipe);
  }
  return std::nullopt;
}

}  // namespace gradrig
