#include <fmt/format.h>

#include <algorithm>

#include "properties/job/step_check.hpp"
#include "sim/base/text.hpp"

namespace gradrig::job {
namespace {

/// A loss scaler may need a few steps to find a scale that fits what the hook sends.
constexpr int kFewestStepsInRange = 3;

std::string spoiled_state(const WatchedStep& step) {
  for (const RankStep& rank : step.ranks) {
    for (const auto& [name, tensor] : rank.state) {
      if (std::isinf(tensor.peak())) {
        return name;
      }
    }
  }
  return {};
}

/// Whether even the ranks' sum fits float16.
bool is_in_range(const WatchedStep& step) {
  const double most = traits(DType::float16).largest / static_cast<double>(step.ranks.size());
  return std::ranges::all_of(step.ranks, [&](const RankStep& rank) {
    return std::ranges::all_of(rank.buckets,
                               [&](const RankBucket& each) { return each.input.peak() < most; });
  });
}

class OverflowCheck final : public StepCheck {
 public:
  void add(const StepMeans& means) override {
    if (means.parameters.empty()) {
      return;
    }
    overflows_ += means.gradients_are_finite && means.results_are_finite ? 0 : 1;
    if (!means.results_are_finite) {
      extend_run(means);
      return;
    }
    run_.reset();
    if (!means.gradients_are_finite && means.step.loss_scale && !hidden_) {
      const auto first =
          std::ranges::find(means.parameters, false, &ParameterMeans::has_finite_gradients);
      hidden_ = {.property = "overflow",
                 .code = "overflow-hidden",
                 .message = "a gradient has overflowed, and the results are all finite",
                 .lines = {"the loss scaler sees only the results, so it does not skip the step"},
                 .step = means.step.number(),
                 .parameter = first->slot->name};
    }
  }

  [[nodiscard]] PropertyResult conclude() const override {
    PropertyResult result{"overflow", overflows_};
    if (hidden_) {
      result.problems.push_back(*hidden_);
    }
    if (run_ && run_->first && run_->is_for_good()) {
      Problem& problem = result.problems.emplace_back(*run_->first);
      problem.lines.push_back(fmt::format("no result is finite in the {} from step {} to the end",
                                          counted(run_->steps, "step"), run_->since));
      if (!run_->spoiled.empty()) {
        problem.lines.push_back(run_->spoiled + " holds an inf or NaN");
      }
    }
    return result;
  }

 private:
  /// A streak of steps with non-finite results.
  struct Run {
    int since;
    bool began_in_gradients;
    bool has_scaler;
    int steps = 0;
    int steps_in_range = 0;
    int steps_on_spoiled_state = 0;
    std::string spoiled{};
    std::optional<Problem> first{};  ///< From the first step whose gradients were finite.

    /// Whether the overflow is permanent. With no scaler, nothing skips the step and the weights
    /// are lost.
    [[nodiscard]] bool is_for_good() const {
      return steps_in_range >= (has_scaler ? kFewestStepsInRange : 1) ||
             steps_on_spoiled_state > 1 || (!has_scaler && steps > 1);
    }
  };

  void extend_run(const StepMeans& means) {
    const WatchedStep& step = means.step;
    Run& run = run_ ? *run_
                    : run_.emplace(step.number(), !means.gradients_are_finite,
                                   step.loss_scale.has_value());
    ++run.steps;
    if (means.gradients_are_finite) {
      run.steps_in_range += is_in_range(step) ? 1 : 0;
      run.steps_on_spoiled_state += run.spoiled.empty() ? 0 : 1;
    }
    if (means.gradients_are_finite && !run.first) {
      const auto first =
          std::ranges::find(means.parameters, false, &ParameterMeans::has_finite_result);
      run.first = {.property = "overflow",
                   .code = run.began_in_gradients ? "never-recovers" : "not-finite",
                   .message = run.began_in_gradients
                                  ? "the gradients are finite again after an overflow, but the "
                                    "results never are"
                                  : "the gradients are finite, and the result is not",
                   .step = step.number(),
                   .parameter = first->slot->name};
    }
    run.spoiled = spoiled_state(step);
  }

  std::optional<Run> run_;
  std::optional<Problem> hidden_;
  std::int64_t overflows_ = 0;
};

}  // namespace

std::unique_ptr<StepCheck> watch_overflow() { return std::make_unique<OverflowCheck>(); }

}  // namespace gradrig::job
