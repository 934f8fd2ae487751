#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "properties/values/influence.hpp"

namespace gradrig {
namespace {

constexpr int kFirstSteps = 4;
/// A lower limit, so that one missing rank is awaited as long as a parameter would be, even if all
/// the others showed at once.
constexpr int kFewestStepsPerTurn = 3;

/// What a few steps show of the ranks' shares in the first parameter.
struct FirstSteps {
  std::vector<int> unseen;  ///< The ranks not yet seen in the result, the weakest first.
  /// How many steps to wait for a rank, since ranks may take turns. If they are picked at random at
  /// the observed rate, a longer wait has probability e^-21.
  int patience;
};

FirstSteps first_steps(const RunContext& context, const std::vector<ModelValues>& gradients) {
  const int ranks = context.scenario.ranks;
  LawRun run(context);
  run.gradients = gradients;
  run.longest_period = kLongestPeriod;
  const auto alignment = [&](int rank) {
    return Alignment(run.delivered.front(), gradients[rank].front());
  };
  std::vector<int> unseen(ranks);
  std::iota(unseen.begin(), unseen.end(), 0);
  int steps_per_turn = ranks;
  for (int step = 1; run.steps < kFirstSteps && !unseen.empty(); ++step) {
    run.next();
    std::erase_if(unseen, [&](int rank) { return alignment(rank).score() >= 4; });
    const int seen = ranks - static_cast<int>(unseen.size());
    steps_per_turn = std::min(steps_per_turn, step * ranks / std::max(seen, 1));
  }
  std::ranges::stable_sort(unseen, {}, [&](int rank) { return alignment(rank).score(); });
  return {unseen, 16 + (21 * std::max(steps_per_turn, kFewestStepsPerTurn))};
}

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
  const auto [unseen, patience] = first_steps(context, gradients);
  tally.checked += scenario.ranks - std::ssize(unseen);
  if (unseen.empty()) {
    return;
  }
  for (const int rank :
       std::set{unseen.front(), std::ranges::min(unseen), std::ranges::max(unseen)}) {
    Contrast contrast{gradients, {0, 0, gradients[rank].front().size()}, rank, patience};
    contrast.gradients[rank].front() = scaled({gradients[rank].front()}, 4).front();
    const Influence influence = influence_in(context, contrast);
    const auto fail_if = [&](Influence::Kind kind, const Symptom& symptom) {
      if (influence.kind == kind) {
        throw Violation(symptom, {rank, scenario.model.parameters.front().name}, {},
                        {fmt::format("gradrig compared {} steps with them and with their negatives",
                                     influence.steps)});
      }
    };
    fail_if(Influence::Kind::none,
            {"rank-ignored", "this rank's gradients have no effect on the result"});
    fail_if(Influence::Kind::against,
            {"rank-negated", "this rank's gradients count with the wrong sign"});
    fail_if(Influence::Kind::unrelated,
            {"rank-misplaced", "this rank's gradients come out in the wrong places"});
    tally.checked += influence.kind == Influence::Kind::along ? 1 : 0;
  }
}

std::vector<Region> participation_regions(const SearchPlan& plan) {
  return regions_of(plan, {Aspect::dtype, Aspect::ranks});
}

}  // namespace

void register_participation(std::vector<Property>& all) {
  all.push_back({.name = "participation",
                 .summary = "Every rank's gradient reaches the result",
                 .hint = "Check whether a loop over the ranks misses one, and whether a broadcast "
                         "stands where a reduction should.",
                 .begin = law(check_participation),
                 .runs_again = true,
                 .regions = participation_regions,
                 .takes_generated_cases = false,
                 .position = 190});
}

}  // namespace gradrig
