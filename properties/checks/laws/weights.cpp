#include <fmt/format.h>

#include <algorithm>

#include "properties/values/law_run.hpp"
#include "sim/scenario/event_type.hpp"

namespace gradrig {
namespace {

/// The signs of the initial weights that the `weights` event sets.
std::vector<double> first_weights(std::int64_t size) {
  std::vector<double> signs(size, 1);
  for (std::int64_t i = 1; i < size; i += 2) {
    signs[i] = -1;
  }
  return signs;
}

/// Fails if the weights jump in one step. Weight decay removes far less than a tenth per step, and
/// an outer step at most a few times what the local steps did. Weights that the subject initialises
/// itself differ too, but not through a step's result.
Checker begin_weights(const RunContext& context) {
  const double size = value_of(context.scenario, "weights");
  return [size, kept = 1.0](const Transition& transition, Tally& tally) mutable {
    if (size == 0 || transition.buckets.empty() || !has_weights(transition.step)) {
      return;
    }
    const BucketStep& bucket = transition.buckets.front();
    const Slot& slot = bucket.layout().slots.front();
    const std::vector<double> signs = first_weights(slot.size);
    const std::vector<double> weights = bucket.record(0).weights.value_or(Tensor()).values();
    const double before = std::exchange(kept, dot(weights, signs) / dot(signs, signs) / size);
    const std::vector<double> lost =
        scaled({bucket.result(0, slot).values()}, before - kept).front();
    if (std::abs(before - kept) > 0.1 + (4 * std::abs(1 - before)) && alike(lost, signs)) {
      throw Violation(
          {"jump", "the weights jump, though there has been no gradient"}, {.parameter = slot.name},
          {},
          {fmt::format("in one step they go from {:.2g} to {:.2g} times their first values", before,
                       kept)});
    }
    ++tally.checked;
  };
}

/// The plain job ends just after the first sync.
std::vector<Region> weights_regions(const SearchPlan& plan) {
  const Capabilities capabilities = plan.subject.capabilities();
  if (plan.plain.empty() || capabilities.kind != "optimizer" ||
      plan.overrides.skipped_events.contains("weights")) {
    return {};
  }
  Scenario scenario = plan.plain.front();
  add_event(scenario, {.kind = "weights", .value = 1});
  add_event(scenario, {"zeros", {kEvery, kEvery, kEvery}});
  return {{Aspect::event, "weights", {scenario, plan.subject.name()}}};
}

}  // namespace

void register_weights(std::vector<Property>& all) {
  all.push_back({.name = "weights",
                 .summary = "With no gradient, an optimiser keeps the weights that it was given",
                 .hint =
                     "A pretrained model would be lost. Look for a copy of the weights that starts "
                     "at zero, and for weights that are summed over the ranks and not averaged.",
                 .begin = begin_weights,
                 .runs_again = true,
                 .regions = weights_regions,
                 .takes_generated_cases = false,
                 .position = 270});
}

}  // namespace gradrig
