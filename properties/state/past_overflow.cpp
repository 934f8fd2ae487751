// A step that overflows may keep, clear or spoil a residual, so no sum holds across it. Two things
// can still be checked: the same gradients without those steps, and the state from each recovery
// on.
#include "properties/state/past_overflow.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

#include "properties/faults.hpp"
#include "properties/non_finite.hpp"
#include "properties/state/drain.hpp"
#include "properties/state/residual_tracker.hpp"
#include "sim/scenario/gradients.hpp"

namespace gradrig {
namespace {

/// Each rerun finds one more step whose finite gradients overflow inside the subject.
constexpr int kMostReruns = 4;

/// The next iteration that is not among `replaced`, counting on from the start after the end.
int substitute_for(int iteration, const std::set<int>& replaced, int iterations) {
  while (replaced.contains(iteration)) {
    iteration = (iteration + 1) % iterations;
  }
  return iteration;
}

class PastOverflow {
 public:
  explicit PastOverflow(const RunContext& context) : context_(context) {}

  void operator()(const Transition& transition, Tally& tally) {
    const Step& step = transition.step;
    if (transition.buckets.size() != step.layout->size()) {
      return;
    }
    const bool result_overflows = has_overflowed_result(transition);
    // A later non-finite result may be only an effect of an earlier overflow.
    if (has_overflowed_input(transition) || (result_overflows && replaced_.empty())) {
      replaced_.insert(step.iteration);
    }
    if (result_overflows || replaced_.contains(step.iteration)) {
      tracker_.reset();
    } else if (!replaced_.empty()) {
      follow(transition);
    }
    if (step.iteration + 1 == context_.scenario.iterations && !replaced_.empty() &&
        (context_.scenario.trace || loss_)) {
      conclude(tally);
    }
  }

 private:
  /// The first finite step may still be recovering, so tracking starts from the state after it.
  void follow(const Transition& transition) {
    if (!tracker_) {
      tracker_.emplace(context_.subject, context_.scenario).start_from(transition);
      return;
    }
    tracker_->add(transition);
    if (!loss_ && tracker_->loss_is_large() && !tracker_->form().estimates) {
      loss_ = tracker_->loss();
    }
  }

  void conclude(Tally& tally) {
    Tally own;
    for (int run = 0; run < kMostReruns && std::ssize(replaced_) < context_.scenario.iterations;
         ++run) {
      try {
        if (rerun(own)) {
          break;
        }
      } catch (Violation& violation) {
        violation.details.push_back(
            fmt::format("to check this, finite gradients replaced those that overflow, in "
                        "iteration {}",
                        fmt::join(replaced_, ", ")));
        throw;
      }
    }
    // Losing track of the residual proves a loss only if it can be tracked without the overflow.
    if (loss_ && is_in_sight_) {
      loss_->details.emplace_back("without the overflow before it, nothing is lost");
      throw Violation(*loss_);
    }
    own.inconclusive += own.checked == 0 && context_.scenario.trace ? 1 : 0;
    tally += own;
  }

  /// Returns false if it has found another iteration to replace.
  bool rerun(Tally& tally) {
    const Scenario& scenario = context_.scenario;
    Simulation simulation(scenario, context_.subject, {.finds_state = true});
    simulation.take_gradients_from([&](const GradientKey& key, const Tensor& gradient) {
      const int source = substitute_for(key.iteration, replaced_, scenario.iterations);
      fill_gradient(scenario,
                    {scenario.uses(key) ? source : key.iteration, key.rank, key.parameter},
                    gradient);
    });
    if (context_.corruption != nullptr) {
      simulation.observe_through(std::ref(*context_.corruption));
    }
    RunContext own = context_;
    own.simulation = &simulation;
    const Checker drain = begin_drain(own);
    ResidualTracker tracker(context_.subject, scenario);
    const std::vector<RankState> no_state;
    while (!simulation.done()) {
      const Step step = simulation.step();
      const Transition transition(no_state, step);
      if (step.fault) {
        report_fault(*step.fault, tally);
        return true;
      }
      if (has_overflowed_result(transition)) {
        replaced_.insert(substitute_for(step.iteration, replaced_, scenario.iterations));
        return false;
      }
      if (loss_) {
        tracker.add(transition);
      }
      drain(transition, tally);
    }
    is_in_sight_ = !tracker.loss();
    return true;
  }

  RunContext context_;
  std::set<int> replaced_;
  std::optional<ResidualTracker> tracker_;  ///< Since the latest overflow.
  std::optional<Violation> loss_;
  bool is_in_sight_ = false;
};

}  // namespace

Checker begin_past_overflow(const RunContext& context) { return PastOverflow(context); }

}  // namespace gradrig
