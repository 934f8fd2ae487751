#include <fmt/format.h>

#include <map>

#include "properties/job/step_check.hpp"
#include "sim/base/text.hpp"

namespace gradrig::job {
namespace {

Problem drift_of(const WatchedStep& step, int rank, const std::string& parameter) {
  Problem problem{
      .property = "agreement",
      .code = "weights-differ",
      .message = "the replicas' weights differ after this step's update",
      .lines = {"look for a value that only one rank has, such as its own loss or gradient norm, "
                "in the clipping, the learning rate or the choice to skip a step"},
      .ranks = {rank},
      .step = std::max(step.number() - 1, 0),
      .parameter = parameter};
  if (step.number() == 0 && step.is_only_weights) {
    problem.message = "the replicas' weights differ, and DDP has exchanged no gradient";
    problem.lines = {"call the DDP itself and not its module, and leave no_sync before an update"};
  } else if (step.number() == 0) {
    problem.message = "the replicas' weights differ from the start";
    problem.lines = {"they were changed after DDP had broadcast them"};
  }
  return problem;
}

std::optional<Problem> weights_that_differ(const WatchedStep& step) {
  std::map<std::pair<std::string, int>, WeightHash> by_shard;
  for (const RankStep& rank : step.ranks) {
    for (const WeightHash& own : rank.weights) {
      const WeightHash& first = by_shard.try_emplace({own.parameter, own.shard}, own).first->second;
      if (first.hash != own.hash && first.later_hash != own.later_hash) {
        return drift_of(step, rank.rank, own.parameter);
      }
    }
  }
  return std::nullopt;
}

bool has_replicas(const WatchedStep& step) {
  const auto shard_of = [](const RankStep& rank) {
    return rank.weights.empty() ? 0 : rank.weights.front().shard;
  };
  return std::ranges::count(step.ranks, 0, shard_of) > 1;
}

/// Replicas that take local steps may differ until they are next averaged.
class AgreementCheck final : public StepCheck {
 public:
  void add(const StepMeans& means) override {
    const std::optional<Problem> apart = weights_that_differ(means.step);
    if (apart) {
      ++steps_apart_;
    } else if (steps_apart_ > 0 || (means.step.is_only_weights && problem_)) {
      longest_apart_ = std::max({longest_apart_, std::exchange(steps_apart_, 0), 1});
      problem_.reset();
    }
    // Ignore differing weights after a non-finite result that no loss scaler skipped.
    problem_ = problem_ || has_overflowed_ ? problem_ : apart;
    has_overflowed_ = !means.results_are_finite && !means.step.loss_scale;
    if (!problem_ && means.disagreement) {
      problem_ = {.property = "agreement",
                  .code = "ranks-differ",
                  .message = "the result differs from another rank's",
                  .lines = {"build the result only from what every rank has received"},
                  .ranks = {means.disagreement->first},
                  .step = means.step.number(),
                  .parameter = means.disagreement->second};
    }
    steps_ += has_replicas(means.step) && !means.step.is_only_weights ? 1 : 0;
  }

  [[nodiscard]] PropertyResult conclude() const override {
    PropertyResult result{"agreement", steps_};
    if (longest_apart_ > 0) {
      result.remark = fmt::format("the replicas were apart for up to {}, and then agreed again",
                                  counted(longest_apart_, "step"));
    }
    if (problem_ && (longest_apart_ == 0 || steps_apart_ > longest_apart_)) {
      result.problems.push_back(*problem_);
    }
    return result;
  }

 private:
  std::optional<Problem> problem_;
  std::int64_t steps_ = 0;
  int steps_apart_ = 0;
  int longest_apart_ = 0;
  bool has_overflowed_ = false;
};

}  // namespace

std::unique_ptr<StepCheck> watch_agreement() { return std::make_unique<AgreementCheck>(); }

}  // namespace gradrig::job
