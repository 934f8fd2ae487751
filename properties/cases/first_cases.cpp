#include "properties/cases/first_cases.hpp"

#include <fmt/format.h>

#include <limits>
#include <ranges>

#include "properties/cases/generators.hpp"
#include "properties/cases/layouts.hpp"
#include "properties/cases/regions.hpp"
#include "sim/scenario/bucketing.hpp"
#include "sim/scenario/event_type.hpp"

namespace gradrig {
namespace {

/// The rebuild exchanges the two matrices.
Model small_model(DType dtype = DType::float32) { return model_of({{6, 8}, {5}, {6, 8}}, dtype); }

/// A scenario for each pair of events. The dtype, schedule and bucket count rotate among them.
std::vector<Scenario> pairs_of_events(int first, const ScenarioOverrides& overrides) {
  std::vector<Scenario> all;
  std::vector<const EventType*> types;
  for (const EventType& type : event_types()) {
    if (!overrides.skipped_events.contains(type.name) && !type.needs_model) {
      types.push_back(&type);
    }
  }
  constexpr std::array kDTypes{DType::float32, DType::bfloat16, DType::float32, DType::float16,
                               DType::float32};
  // Neighbours come first, so that even a few of these cases have every event.
  for (std::size_t gap = 1, turn = 0; gap < types.size(); ++gap) {
    for (std::size_t a = 0, b = gap; b < types.size(); ++a, ++b, ++turn) {
      Scenario& scenario =
          all.emplace_back(Scenario{small_model(kDTypes[turn % kDTypes.size()]), 2, first + 3});
      scenario.ddp.bucket_cap_mb = turn % 2 == 1 ? std::optional(0.0) : std::nullopt;
      scenario.schedule = turn % 3 == 1 ? Schedule::overlapped : Schedule::ordered;
      scenario.workers = 8;
      add_event(scenario, event_at(*types[a], first, turn % 2 == 0 ? kEvery : 0));
      add_event(scenario, event_at(*types[b], first + 1, turn % 2 == 0 ? 0 : kEvery));
      scenario.ddp.find_unused_parameters = !is_valid(scenario);
    }
  }
  return all;
}

std::vector<Scenario> extremes(const Subject& subject, int first) {
  return {
      {small_model(), 2, first + 3},
      {.model = model_of({{6, 8}}, DType::bfloat16),
       .ranks = 32,
       .iterations = first + 1,
       .pattern = Pattern::exact_sums},
      {.model = model_of({{6, 8}}),
       .ranks = 8,
       .iterations = first + 1,
       .pattern = Pattern::limits},
      {model_of({{250, kLongTensor / 250}}, DType::float16), 2, first + 2},
      {model_of({{kLongTensor}}, DType::bfloat16), 2, first + 2},
      {model_of({{4500, 3}, {3, 4500}}), 2, first + 2},
      {model_of({subject.capabilities().has_contract ? Shape{4, 6} : Shape{12, 16}}), 2,
       first + long_run(subject,
                        subject.capabilities().speed == Capabilities::Speed::native ? 64 : 16)},
  };
}

/// Scenarios for the most common bugs of the first compressed steps, after a long warm-up.
std::vector<Scenario> past_long_warm_up(int first) {
  std::vector<Scenario> all(5, {model_of({{12, 16}, {5}, {12, 16}}), 2, first + 3});
  add_event(all[1], {"zeros", {first, kEvery, kEvery}});
  add_event(all[2], {"inf", {first, 0, 0}});
  all[3].schedule = Schedule::overlapped;
  all[3].workers = 8;
  all[3].ddp.bucket_cap_mb = 0;
  all[4].model = model_of({{12, 16}, {5}}, DType::bfloat16);
  return all;
}

/// One case for each sample value of each open option, with the other options at their defaults.
/// The tall matrix gives a kernel more than one warp.
std::vector<Case> single_options(const Subject& subject, const Scenario& plain) {
  std::vector<Case> all;
  for (const Option& option : subject.open_options()) {
    for (const std::string& sample : option.samples) {
      if (sample != option.fallback) {
        Case& value =
            all.emplace_back(Case{{model_of({{26, 26}, {5}, {26, 26}, {7, 26}, {300, 12}}), 3},
                                  subject.name(),
                                  {{option.name, sample}}});
        value.scenario.iterations = warm_up(plain, *value.subject(subject)) + 3;
        value.scenario.pattern = Pattern::heavy_tailed;
      }
    }
  }
  return all;
}

}  // namespace

Model model_of(const std::vector<Shape>& shapes, DType dtype) {
  std::vector<Parameter> parameters;
  parameters.reserve(shapes.size());
  for (const Shape& shape : shapes) {
    parameters.push_back({fmt::format("p{}", parameters.size()), shape, dtype});
  }
  return Model::sequential(std::move(parameters));
}

Event event_at(const EventType& type, int iteration, int rank) {
  if (type.scope == EventType::Scope::run) {
    return {.kind = type.name, .value = 1};
  }
  if (type.scope == EventType::Scope::rank) {
    return {type.name, {std::max(iteration, 1), 0, kEvery}};
  }
  return {type.name, type.scope == EventType::Scope::iteration
                         ? GradientKey{std::max(iteration, 1), kEvery, kEvery}
                         : GradientKey{iteration, rank, 0}};
}

int long_run(const Subject& subject, int usual) {
  const int most = subject.capabilities().has_contract ? 4 * usual : kLongestPeriod;
  std::int64_t steps = usual;
  for (const std::int64_t constant : subject.constants()) {
    steps = constant <= most ? std::max(steps, constant) : steps;
  }
  return static_cast<int>(steps) + 2;
}

std::optional<Scenario> least_compressed(const Subject& subject,
                                         const ScenarioOverrides& overrides) {
  for (int ranks = 2; ranks <= 256 && subject.capabilities().has_contract; ranks *= 2) {
    for (const int side : {40, 256}) {
      Scenario scenario{law_model(DType::float32, side), ranks};
      overrides.apply(scenario);
      try {
        const BucketLayout bucket = initial_layout(scenario).front();
        if (subject.guarantees(scenario, bucket, std::numeric_limits<int>::max())
                .idle_reason.empty()) {
          return scenario;
        }
      } catch (const UnsupportedError&) {
        continue;
      }
    }
  }
  return std::nullopt;
}

std::vector<Case> first_cases(const Subject& subject, const ScenarioOverrides& overrides,
                              std::uint64_t seed) {
  Scenario plain{small_model()};
  overrides.apply(plain);
  const int first = warm_up(plain, subject);
  std::vector<Case> all;
  const auto add = [&](const Scenario& scenario) { all.push_back({scenario, subject.name()}); };

  const std::vector<Scenario> pairs = pairs_of_events(first, overrides);
  const auto neighbours = std::ranges::count(event_types(), false, &EventType::needs_model) - 1;
  if (const int whole = whole_warm_up(plain, subject); whole > kLongestShortWarmUp) {
    std::ranges::for_each(past_long_warm_up(whole), add);
  }
  // Few generated cases have the ranks that some hooks need, such as two nodes of eight.
  if (std::optional<Scenario> least = least_compressed(subject, overrides);
      least && least->ranks > plain.ranks) {
    least->iterations = warm_up(*least, subject) + 3;
    add(*least);
    least->pattern = Pattern::constant;
    add(*least);
  }
  for (Scenario& scenario : extremes(subject, first)) {
    overrides.limit_ranks(scenario);
    add(scenario);
  }
  // Unused and frozen parameters, which real models have at every step.
  for (const Event& event :
       {Event{"unused", {kEvery, 0, 0}}, Event{.kind = "frozen", .value = 1}}) {
    if (subject.capabilities().speed == Capabilities::Speed::interpreted &&
        !overrides.skipped_events.contains(event.kind)) {
      add({.model = small_model(),
           .ranks = 2,
           .iterations = first + 3,
           .ddp = {.find_unused_parameters = event.kind == "unused"},
           .events = {event}});
    }
  }
  std::ranges::for_each(pairs | std::views::take(neighbours), add);
  for (const std::int64_t size : boundary_sizes(subject) | std::views::take(6)) {
    add({model_of({{size - 1}, {size}, {1, size}, {size + 1}}),
         2,
         first + 2,
         {.bucket_cap_mb = 0}});
  }
  std::ranges::move(single_options(subject, plain), std::back_inserter(all));
  std::ranges::for_each(pairs | std::views::drop(neighbours), add);

  for (Case& value : all) {
    Scenario& scenario = value.scenario;
    // For the `limits` pattern the seed picks the dtype limit, and 0 picks float16's.
    scenario.seed = scenario.pattern == Pattern::limits ? 0 : seed % 1'000'000;
    overrides.make_room(scenario);
    overrides.apply(scenario);
  }
  return all;
}

}  // namespace gradrig
