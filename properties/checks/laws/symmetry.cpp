#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "properties/values/law_run.hpp"
#include "sim/base/vectors.hpp"

namespace gradrig {
namespace {

/// A fifth of the values are large and positive. The others are `rest` times as large.
ModelValues skewed_gradients(const Scenario& scenario, double rest) {
  ModelValues gradients = even_gradients(scenario.model, scenario.seed);
  for (std::vector<double>& parameter : gradients) {
    for (double& value : parameter) {
      value = value > 1.6 ? value : rest * std::abs(value);
    }
  }
  return gradients;
}

/// The cosine between the gradients and the sum of 8 steps' results. 0 if nothing arrives.
double cosine_of_run(const RunContext& context, const ModelValues& gradients) {
  LawRun run(context, std::vector(context.scenario.ranks, gradients));
  ModelValues sum = scaled(gradients, 0);
  for (int step = 0; step < 8; ++step) {
    const ModelValues results = run.next();
    for (std::size_t id = 0; id < sum.size(); ++id) {
      std::ranges::transform(sum[id], results[id], sum[id].begin(), std::plus());
    }
  }
  const double norms = std::sqrt(dot(sum, sum) * dot(gradients, gradients));
  return norms == 0 ? 0 : dot(sum, gradients) / norms;
}

/// The results for g and for -g should cancel, or at least not err mostly in one direction.
void check_drift(const RunContext& context) {
  const Scenario& scenario = context.scenario;
  const ModelValues gradients = even_gradients(scenario.model, scenario.seed);
  LawRun given(context, std::vector(scenario.ranks, gradients));
  LawRun negated(context, std::vector(scenario.ranks, scaled(gradients, -1)));
  // A scale that is rounded to 16 bits moves all of a min-max quantiser's levels alike.
  const double rounding =
      std::max(0.01, 32 * traits(scenario.model.parameters.front().dtype).roundoff);
  // Many methods treat matrices and vectors differently, so track each parameter and side.
  std::set<std::pair<int, int>> drifts{{0, 1}, {0, -1}, {1, 1}, {1, -1}};
  for (int step = 0; step < 12 && !drifts.empty(); ++step) {
    const ModelValues results = given.next();
    const ModelValues others = negated.next();
    std::erase_if(drifts, [&](const std::pair<int, int>& drift) {
      const auto& [id, side] = drift;
      std::int64_t lead = 0;
      for (std::size_t i = 0; i < results[id].size(); ++i) {
        const double sum = side * (results[id][i] + others[id][i]);
        lead += (sum > rounding ? 1 : 0) - (sum < -rounding ? 1 : 0);
      }
      // Require a large lead: codes from -8 to 7 are one-sided too, but only at their top level.
      return 2 * lead <= std::ssize(results[id]);
    });
  }
  if (!drifts.empty()) {
    const auto& [id, side] = *drifts.begin();
    throw Violation(
        {"drift", "the results are off to one side, whatever the gradients' sign"},
        {.parameter = scenario.model.parameters[id].name}, {},
        {fmt::format("the results for a gradient and for its negative add up to {} than 0 in far "
                     "more elements than not, at each of 12 steps",
                     side > 0 ? "more" : "less")});
  }
}

/// Returns whether either sign gets through at all.
bool compare_signs(const RunContext& context, const ModelValues& gradients) {
  const double positive = cosine_of_run(context, gradients);
  const double negative = cosine_of_run(context, scaled(gradients, -1));
  const auto [worse, better] = std::minmax(positive, negative);
  const bool telling = better >= kTellingCosine;
  if (telling && worse < better / 3) {
    throw Violation(
        {"one-sided", "large gradients of one sign get through, and those of the other do not"}, {},
        {},
        {fmt::format("the cosine between gradients and results is {:.2f} where the "
                     "large values are positive, and {:.2f} where they are negative",
                     positive, negative)});
  }
  return telling;
}

void check_symmetry(const RunContext& context, Tally& tally) {
  const bool telling = compare_signs(context, skewed_gradients(context.scenario, -1.0 / 16));
  check_drift(context);
  compare_signs(context, skewed_gradients(context.scenario, 1));
  tally.checked += telling ? 1 : 0;
}

}  // namespace

void register_symmetry(std::vector<Property>& all) {
  all.push_back(
      {.name = "symmetry",
       .summary = "Negating every gradient leaves the error about the same",
       .hint =
           "Look for a top-k, a maximum or a threshold that takes values in place of "
           "their magnitudes, for a clamp on one side only, and for a floor in place of rounding.",
       .begin = law(check_symmetry),
       .runs_again = true,
       .regions = plain_regions,
       .takes_generated_cases = false,
       .position = 200});
}

}  // namespace gradrig
