#include <fmt/format.h>

#include "properties/values/law_run.hpp"
#include "sim/base/vectors.hpp"

namespace gradrig {
namespace {

constexpr int kComparedSteps = 8;
/// The allowed error, as a multiple of the effect of rounding the gradients. `diff` does the same.
constexpr double kMostMoves = 4;

/// Gradients that differ between the ranks, and whose mean is `mean`.
std::vector<ModelValues> spread_over_ranks(const ModelValues& mean, const Scenario& scenario,
                                           double magnitude) {
  std::vector<ModelValues> all(scenario.ranks, mean);
  for (int rank = 1; rank < scenario.ranks; ++rank) {
    const ModelValues offsets = scaled(normal_gradients(scenario, rank), magnitude);
    for (std::size_t id = 0; id < mean.size(); ++id) {
      add_share(all[rank][id], offsets[id], 1);
      add_share(all[rank - 1][id], offsets[id], -1);
    }
  }
  return all;
}

/// Adam cancels a constant factor, so the first and the last parameter take turns at being the
/// largest.
ModelValues mean_at(int step, const Scenario& scenario, double magnitude) {
  ModelValues mean = scaled(even_gradients(scenario.model, scenario.seed + step), magnitude);
  std::vector<double>& smaller = step % 2 == 0 ? mean.front() : mean.back();
  smaller = scaled({smaller}, 1.0 / 4).front();
  return mean;
}

void compare_with_one_rank(const RunContext& context, double magnitude, Tally& tally) {
  const Scenario& scenario = context.scenario;
  const ModelValues first = mean_at(0, scenario, magnitude);
  LawRun many(context, spread_over_ranks(first, scenario, magnitude));
  // A method such as Muon amplifies rounding errors, so the bound is its own response to them.
  const auto rounded = [&](ModelValues mean) {
    const ModelValues errors = scaled(normal_gradients(scenario, 0), magnitude * many.rounding);
    for (std::size_t id = 0; id < mean.size(); ++id) {
      add_share(mean[id], errors[id], 1);
    }
    return mean;
  };
  LawRun one(context, {first});
  LawRun perturbed(context, {rounded(first)});
  for (int step = 1; step <= kComparedSteps; ++step) {
    const ModelValues mean = mean_at(step, scenario, magnitude);
    many.gradients = spread_over_ranks(mean, scenario, magnitude);
    one.gradients = {mean};
    perturbed.gradients = {rounded(mean)};
    for (LawRun* run : {&many, &one, &perturbed}) {
      run->next();
    }
  }
  const double size = std::sqrt(dot(one.delivered, one.delivered));
  const double error = distance_between(many.delivered, one.delivered);
  const double move = distance_between(perturbed.delivered, one.delivered);
  if (error > kMostMoves * (move + (many.rounding * size))) {
    throw Violation(
        {"differs", "the ranks together do not give what one rank gives on their mean gradient"},
        {}, {},
        {fmt::format(
            "with gradients of about {:g}, the summed results of {} steps are off by {:.2g} "
            "of their size",
            magnitude, many.steps, error / size)});
  }
  tally.checked += size > 0 ? 1 : 0;
}

/// The large magnitudes exceed any usual clipping norm, and the small one stays below it.
void check_single_device(const RunContext& context, Tally& tally) {
  for (const double magnitude : {1.0, 0x1p-10, 0x1p6}) {
    try {
      compare_with_one_rank(context, magnitude, tally);
    } catch (const UnusableRun&) {
      tally.inconclusive += magnitude == 1 ? 1 : 0;
    }
  }
}

std::vector<Region> single_device_regions(const SearchPlan& plan) {
  return plan.subject.capabilities().expected.single_device && plan.overrides.ranks != 1
             ? regions_of(plan, {Aspect::dtype})
             : std::vector<Region>();
}

}  // namespace

void register_single_device(std::vector<Property>& all) {
  all.push_back({.name = "single-device",
                 .summary = "The ranks together give what one rank gives on their mean gradient",
                 .hint = "Look for a norm that is taken of one shard, or summed twice, and for a "
                         "step that runs before the gradients are whole.",
                 .begin = law(check_single_device),
                 .runs_again = true,
                 .regions = single_device_regions,
                 .takes_generated_cases = false,
                 .position = 260});
}

}  // namespace gradrig
