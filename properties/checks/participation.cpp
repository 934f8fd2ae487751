#include <algorithm>
#include <set>

#include "properties/law_run.hpp"

namespace gradrig {
namespace {

void check_participation(const RunContext& context, Tally& tally) {
  const Scenario& scenario = context.scenario;
  if (scenario.ranks == 1) {
    return;
  }
  std::vector<ModelValues> gradients;
  gradients.reserve(scenario.ranks);
  for (int rank = 0; rank < scenario.ranks; ++rank) {
    gradients.push_back(even_gradients(scenario.model, scenario.seed + rank));
  }
  LawRun usual(context, gradients);
  std::vector<ModelValues> expected;
  const auto is_silent = [](const ModelValues& results) { return dot(results, results) == 0; };

  for (const int rank : std::set{0, scenario.ranks / 2, scenario.ranks - 1}) {
    std::vector<ModelValues> changed = gradients;
    changed[rank] = scaled(changed[rank], -4);
    LawRun other(context, changed);
    // The ranks may take turns. If one is drawn at random, it waits longer with a chance of e^-21.
    const std::size_t most_steps = 16 + (21 * scenario.ranks);
    std::size_t step = 0;
    for (; step < most_steps; ++step) {
      if (expected.size() == step) {
        expected.push_back(usual.next());
      }
      if (other.next() != expected[step]) {
        break;
      }
    }
    if (step < most_steps) {
      ++tally.checked;
    } else if (!std::ranges::all_of(expected, is_silent)) {
      throw Violation({"rank-ignored", "this rank's gradients have no effect on the result"},
                      {rank}, {},
                      {"gradrig multiplied them by -4, and rank 0's results stayed the same"});
    }
  }
}

}  // namespace

void register_participation(std::vector<Property>& all) {
  all.push_back({.name = "participation",
                 .summary = "Every rank's gradient can change the result",
                 .hint = "Check whether a loop over the ranks misses one, and whether a broadcast "
                         "stands where a reduction should.",
                 .begin = law(check_participation),
                 .runs_again = true,
                 .is_law = true,
                 .position = 190});
}

}  // namespace gradrig
