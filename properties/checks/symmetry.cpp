#include <fmt/format.h>

#include <algorithm>

#include "properties/law_run.hpp"

namespace gradrig {
namespace {

/// A fifth of the values are large and positive, and the others small and negative.
ModelValues skewed_gradients(const Scenario& scenario) {
  ModelValues gradients = even_gradients(scenario.model, scenario.seed);
  for (std::vector<double>& parameter : gradients) {
    for (double& value : parameter) {
      value = value > 1.6 ? value : -std::abs(value) / 16;
    }
  }
  return gradients;
}

/// Between the gradients and the sum of some steps' results. 0 if nothing arrives.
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

void check_symmetry(const RunContext& context, Tally& tally) {
  const ModelValues gradients = skewed_gradients(context.scenario);
  const double positive = cosine_of_run(context, gradients);
  const double negative = cosine_of_run(context, scaled(gradients, -1));
  const auto [worse, better] = std::minmax(positive, negative);
  // Noise alone gives a cosine of about 0.02.
  if (better < 0.15) {
    return;
  }
  if (worse < better / 3) {
    throw Violation(
        {"one-sided", "large gradients of one sign get through, and those of the other do not"}, {},
        {},
        {fmt::format("the cosine between gradients and results is {:.2f} where the "
                     "large values are positive, and {:.2f} where they are negative",
                     positive, negative)});
  }
  ++tally.checked;
}

}  // namespace

void register_symmetry(std::vector<Property>& all) {
  all.push_back({.name = "symmetry",
                 .summary = "Negating every gradient leaves the error about the same",
                 .hint = "Look for a top-k, a maximum or a threshold that takes values in place of "
                         "their magnitudes, and for a clamp on one side only.",
                 .begin = law(check_symmetry),
                 .runs_again = true,
                 .is_law = true,
                 .position = 200});
}

}  // namespace gradrig
