#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "properties/state/found_state.hpp"
#include "properties/values/influence.hpp"
#include "sim/base/text.hpp"
#include "sim/base/vectors.hpp"

namespace gradrig {
namespace {

/// At least two, because a result may arrive one step late.
constexpr int kFewestSteps = 2;
constexpr int kMostSteps = 4;
/// Code that works in blocks or shards goes wrong at the end.
constexpr std::size_t kTailElements = 256;
/// The remainder of a size region's vector after blocks of 8.
constexpr std::size_t kShortTailElements = 7;
/// Up to this size there is time to look for a sparse method's short tail too.
constexpr std::size_t kQuickElements = 1 << 14;

constexpr const char* kAgainst = "the results point against the gradient";

std::vector<Slice> whole_parameters(const Model& model) {
  std::vector<Slice> all;
  for (std::size_t id = 0; id < model.parameters.size(); ++id) {
    if (const auto size = static_cast<std::size_t>(model.parameters[id].size()); size > 0) {
      all.push_back({id, 0, size});
    }
  }
  return all;
}

/// The thirds and the tail of each large parameter, and in a plain job the ends of the first.
std::vector<Slice> parts_of(const Scenario& scenario, const ModelValues& results) {
  std::vector<Slice> all;
  for (const auto& [id, first, size, stride] : whole_parameters(scenario.model)) {
    if (scenario.steady && id == 0) {
      all.insert(all.end(), {{id, 0, 1}, {id, size - 1, 1}});
    }
    if (size > 16 * kTailElements || (scenario.steady && id == 0 && size > kTailElements)) {
      const std::size_t third = size / 3;
      all.insert(all.end(), {{id, 0, third},
                             {id, third, third},
                             {id, size - third, third},
                             {id, size - kTailElements, kTailElements}});
      const bool is_dense = 2 * std::ranges::count(results[id], 0) < std::ssize(results[id]);
      if (size > 16 * kTailElements && (is_dense || size <= kQuickElements)) {
        all.push_back({id, size - kShortTailElements, kShortTailElements});
      }
    }
  }
  return all;
}

/// Eight strided slices, one for each position in a byte of packed 1-bit codes.
std::vector<Slice> lanes_of(const Slice& whole) {
  constexpr std::size_t kLanes = 8;
  std::vector<Slice> all;
  for (std::size_t lane = 0; lane < kLanes && whole.size >= kLanes * kFewToWaitFor; ++lane) {
    all.push_back({whole.id, lane, whole.size / kLanes, kLanes});
  }
  return all;
}

/// A lane that is not yet shown to be right, while another lane clearly is.
std::optional<Slice> odd_lane(const Slice& whole, const ModelValues& even,
                              const ModelValues& results) {
  std::optional<Slice> odd;
  bool some_is_clear = false;
  for (const Slice& lane : lanes_of(whole)) {
    const Alignment alignment(lane.of(results), lane.of(even));
    some_is_clear = some_is_clear || alignment.score() > 8;
    odd = alignment.is_along() ? odd : lane;
  }
  return some_is_clear ? odd : std::nullopt;
}

Violation violation_in(const Slice& slice, const Model& model, const Symptom& symptom,
                       std::string method) {
  const Parameter& parameter = model.parameters[slice.id];
  Violation violation(symptom, {.parameter = parameter.name}, {}, {std::move(method)});
  if (std::cmp_less(slice.size, parameter.size())) {
    violation.element = slice.first;
    violation.details.push_back(fmt::format(
        "this is of {} from there on{}", counted(static_cast<std::int64_t>(slice.size), "element"),
        slice.stride > 1 ? fmt::format(", one in every {}", slice.stride) : ""));
  }
  return violation;
}

/// A few steps with the same gradients show most slices to be right.
ModelValues first_results(const RunContext& context, const ModelValues& gradients,
                          const std::vector<Slice>& slices) {
  LawRun run(context);
  run.gradients.assign(context.scenario.ranks, gradients);
  run.longest_period = kLongestPeriod;
  const auto is_along = [&](const Slice& slice) {
    return Alignment(slice.of(run.delivered), slice.of(gradients)).is_along();
  };
  while (run.steps < kFewestSteps ||
         (run.steps < kMostSteps && !std::ranges::all_of(slices, is_along))) {
    run.next();
  }
  return std::move(run.delivered);
}

Symptom symptom_of(Influence::Kind kind) {
  if (kind == Influence::Kind::silent) {
    return {"no-update", "the parameter never gets an update"};
  }
  return kind == Influence::Kind::against
             ? Symptom("wrong-sign", kAgainst)
             : Symptom("unrelated", "the results are unrelated to the gradient");
}

/// If the first results are inconclusive, reruns with the slice's gradient made by far the largest,
/// since a selection over a whole bucket may rightly skip a small one. Returns whether it was
/// judged.
bool check_slice(const Slice& slice, const ModelValues& even, const ModelValues& results,
                 const RunContext& context) {
  const Model& model = context.scenario.model;
  const Alignment alignment(slice.of(results), slice.of(even));
  if (alignment.is_against()) {
    throw violation_in(slice, model, {"wrong-sign", kAgainst},
                       "gradrig fed every rank the same gradients for a few more steps");
  }
  if (alignment.is_along()) {
    return true;
  }
  ModelValues gradients = scaled(even, 1.0 / 64);
  for (std::size_t i = 0; i < slice.size; ++i) {
    gradients[slice.id][slice.at(i)] = even[slice.id][slice.at(i)];
  }
  const auto [kind, steps] =
      influence_in(context, {std::vector(context.scenario.ranks, gradients), slice});
  if (kind == Influence::Kind::along || kind == Influence::Kind::unknown) {
    return kind == Influence::Kind::along;
  }
  throw violation_in(
      slice, model, symptom_of(kind),
      fmt::format("gradrig fed every rank the same gradients for {} more steps, with these much "
                  "the largest, and then their negatives",
                  steps));
}

/// With fresh random gradients, a correct method's state cannot turn the result against them.
void check_fresh_step(const Transition& transition) {
  for (const BucketStep& bucket : transition.buckets) {
    for (const Slot& slot : bucket.layout().slots) {
      const ModelValues results{bucket.result(0, slot).values()};
      const ModelValues gradients{mean_input(bucket, slot)};
      if (Alignment(results[0], gradients[0]).is_against()) {
        throw Violation({"wrong-sign", kAgainst}, {.parameter = slot.name});
      }
      for (const Slice& lane : lanes_of({0, 0, gradients[0].size()})) {
        if (Alignment(lane.of(results), lane.of(gradients)).is_against()) {
          throw Violation({"wrong-sign", kAgainst}, {{}, slot.name, lane.first}, {},
                          {"this is of every eighth element from there on"});
        }
      }
    }
  }
}

/// Checks the largest element alone: that is where a code wraps, and a sum over the parameter would
/// hide it.
void check_direction_of_peak(double value, const RunContext& context) {
  const Scenario& scenario = context.scenario;
  ModelValues gradients = scaled(even_gradients(scenario.model, scenario.seed), 1.0 / 64);
  const std::size_t element = gradients.front().size() / 2;
  gradients.front()[element] = value;
  LawRun run(context, std::vector(scenario.ranks, gradients));
  for (int step = 0; step < 32; ++step) {
    if (run.next().front()[element] * value >= 0) {
      return;
    }
  }
  throw Violation({"peak-flipped", "the largest element comes out with the wrong sign"},
                  {{}, scenario.model.parameters.front().name, element}, {},
                  {fmt::format("it was {} in 32 steps, and all others were below 1/32", value)});
}

/// The results after a single gradient come from its momentum or its residual. Checks their sign.
void check_direction_of_memory(const RunContext& context) {
  const Scenario& scenario = context.scenario;
  const ModelValues gradients = even_gradients(scenario.model, scenario.seed);
  LawRun run(context, std::vector(scenario.ranks, scaled(gradients, 0)));
  std::vector<double> lost = run.next().front();
  run.gradients.assign(scenario.ranks, gradients);
  std::vector<double> unsent = gradients.front();
  const std::vector<double> sent = run.next().front();
  add_share(unsent, sent, -1);
  // Feed tiny gradients, not zeros: a sign method would blow rounding errors up to a whole step.
  const double roundoff = traits(scenario.model.parameters.front().dtype).roundoff;
  run.gradients.assign(scenario.ranks, scaled(gradients, std::max(0x1p-16, 4 * roundoff)));
  add_share(lost, run.next().front(), -1);
  // Weight decay takes back a small share of what was applied.
  const bool is_decay = context.subject.capabilities().kind == "optimizer" &&
                        norm(lost) < norm(sent) / 10 && alike(lost, sent);
  if (!is_decay && alike(lost, unsent) && dot(lost, gradients.front()) > 0) {
    throw Violation({"memory-flipped", "what is kept of a gradient comes out with the wrong sign"},
                    {.parameter = scenario.model.parameters.front().name}, {},
                    {"gradrig fed zeros, one gradient and then a tiny share of it, and the last "
                     "result points against both that gradient and its unsent part"});
  }
}

void check_peaks_and_memory(const RunContext& context) {
  try {
    check_direction_of_peak(2, context);
    check_direction_of_peak(-2, context);
    check_direction_of_memory(context);
  } catch (const UnusableRun&) {
    return;  // A NaN from zeros is for `finite` to report.
  } catch (const UnsupportedError&) {
    return;  // The period is too long for the remaining checks.
  }
}

void check_direction(const RunContext& context, Tally& tally) {
  const Scenario& scenario = context.scenario;
  const ModelValues even = even_gradients(scenario.model, scenario.seed);
  const std::vector<Slice> parameters = whole_parameters(scenario.model);
  const ModelValues results = first_results(context, even, parameters);
  for (const Slice& slice : parameters) {
    ++(check_slice(slice, even, results, context) ? tally.checked : tally.inconclusive);
  }
  if (scenario.steady) {
    check_peaks_and_memory(context);
    if (const std::optional<Slice> lane = odd_lane(parameters.front(), even, results)) {
      check_slice(*lane, even, results, context);
    }
  }
  for (const Slice& slice : parts_of(scenario, results)) {
    const bool judged = check_slice(slice, even, results, context);
    tally.inconclusive += judged || slice.size < kFewToWaitFor ? 0 : 1;
  }
}

Checker begin_direction(const RunContext& context) {
  const Scenario& scenario = context.scenario;
  const bool is_fresh = !scenario.steady && !scenario.trace && scenario.pattern == Pattern::normal;
  return [is_fresh, at_end = law(check_direction)(context)](const Transition& transition,
                                                            Tally& tally) {
    if (is_fresh) {
      check_fresh_step(transition);
    }
    at_end(transition, tally);
  };
}

std::vector<Region> direction_regions(const SearchPlan& plan) {
  return regions_of(plan, {Aspect::dtype, Aspect::shape, Aspect::size, Aspect::ranks, Aspect::steps,
                           Aspect::event});
}

}  // namespace

void register_direction(std::vector<Property>& all) {
  all.push_back({.name = "direction",
                 .summary = "With the same gradient on every rank and at every step, each "
                            "parameter's results point along it",
                 .hint = "Look for a wrong sign, for values that are decoded to the wrong places, "
                         "and for a k that is rounded down to 0 for a small parameter.",
                 .begin = begin_direction,
                 .runs_again = true,
                 .regions = direction_regions,
                 .takes_generated_cases = false,
                 .canaries = {Canary::zeros, Canary::flipped},
                 .position = 170});
}

}  // namespace gradrig
