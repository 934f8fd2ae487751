// Checks a black box's conservation by feeding zeros after the scenario, until the results die
// away. Each element's results must then add up to its mean gradients, less any residual found in
// the state.
#include "properties/state/drain.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "properties/faults.hpp"
#include "properties/non_finite.hpp"
#include "properties/state/balance.hpp"
#include "properties/traits/measures.hpp"
#include "sim/base/vectors.hpp"
#include "sim/scenario/event_type.hpp"
#include "sim/scenario/layout_text.hpp"
#include "sim/step/summary.hpp"

namespace gradrig {
namespace {

/// Summing a longer warm-up would make the bounds too wide, so the sums restart while nothing is
/// unsent.
constexpr int kLongestSummedWarmUp = 32;

class Drain {
 public:
  explicit Drain(const RunContext& context)
      : context_(context), tracker_(context.subject, context.scenario) {}

  void operator()(const Transition& transition, Tally& tally) {
    const Step& step = transition.step;
    if (healthy_ && step.loss_scale_change != 1 && !residual_name().empty()) {
      tally.warning = fmt::format("{}; it is in {}", kOldLossScale, residual_name());
      tally.limit = kLossScaling;
    }
    healthy_ = healthy_ && add(transition) != Balance::Flow::unknown;
    idle_ = idle_ && !compresses(step);
    if (step.iteration + 1 == context_.scenario.iterations && healthy_) {
      conclude(transition, tally);
    } else if (idle_ && step.iteration >= kLongestSummedWarmUp && balance_.share_owed(0) == 0) {
      balance_ = {};
    }
  }

 private:
  Balance::Flow add(const Transition& transition) {
    const Balance::Flow flow = balance_.add(transition);
    if (flow == Balance::Flow::unknown) {
      return flow;
    }
    tracker_.add(transition);
    // The sums do not apply to momentum or estimates, so there the tracker's verdict is final.
    if (const std::optional<Violation>& loss = tracker_.loss();
        loss && !tracker_.form().is_plain()) {
      throw Violation(*loss);
    }
    balance_.add_momenta(tracker_);
    return flow;
  }

  /// The name of the residual's tensor. Empty if none was found.
  [[nodiscard]] std::string residual_name() const {
    for (int id = 0; !tracker_.loss() && id < std::ssize(context_.scenario.model.parameters);
         ++id) {
      if (const FoundView* view = tracker_.residual(id);
          view != nullptr && !tracker_.form().estimates) {
        return view->tensor->name;
      }
    }
    return {};
  }

  void conclude(const Transition& last, Tally& tally) {
    const bool may_stall = std::ranges::any_of(last.buckets, [](const BucketStep& bucket) {
      return bucket.record(0).result.peak() == 0 && largest_input(bucket) > 0;
    });
    const Scenario& scenario = context_.scenario;
    const std::optional<Violation>& loss = tracker_.loss();
    // Many ranks cost the most and show little more, so only some such scenarios are drained.
    const bool drains = (loss || may_stall || !context_.brief) && !tracker_.form().estimates &&
                        (scenario.ranks <= 4 || scenario.seed % 8 == 0 || scenario.trace);
    if (tracker_.form().estimates && scenario.ranks <= 4) {
      require_convergence(tally);
    }
    Tally drained;
    try {
      if (drains) {
        drain(last.step, drained);
      }
    } catch (Violation& violation) {
      if (loss && violation.details != loss->details) {
        details_.insert(details_.begin(), loss->details.begin(), loss->details.end());
      }
      violation.details.insert(violation.details.end(), details_.begin(), details_.end());
      throw;
    }
    if (drained.checked == 0 && loss && tracker_.loss_is_plain_to_see()) {
      throw Violation(*loss);
    }
    if (drained.checked == 0 && !loss) {
      drained.checked = std::ssize(scenario.model.parameters);
      drained.inconclusive = stalled_ ? drained.inconclusive : 0;
    }
    tally += drained;
  }

  /// Called once the results have died away. A remainder that is in the state and is smaller than
  /// the pulse is not a failure: it is too small to be sent.
  void check_sums(bool pulse_is_owed, Tally& tally) {
    try {
      if (tracker_.loss() || pulse_is_owed) {
        balance_.check(tally);
      }
    } catch (Violation& violation) {
      if (!tracker_.loss()) {
        violation.code = "stalls";
        details_.insert(details_.begin(),
                        fmt::format("nothing is lost: {} holds the rest, and it is never sent",
                                    residual_name()));
      }
      throw;
    }
  }

  // Threshold compressors can output zeros while they still hold a residual, so one large gradient
  // is fed to flush it before a leak is reported. A random choice may also output zeros, but then
  // part of that gradient is visibly missing, and this waits until the chance of that is below
  // e^-20.
  void drain(const Step& last, Tally& tally) {
    const auto ranks = static_cast<int>(last.ranks.size());
    std::shared_ptr<const Layout> layout = last.layout;
    details_.push_back(fmt::format(
        "to drain the residual, gradrig fed zero gradients from iteration {}", last.iteration + 1));
    const double pulse = this->pulse();
    const std::vector<RankState> nothing(ranks);
    feed(0);
    bool pulsed = false;
    int silent = 0;
    std::vector<double> owed;
    while (std::ssize(owed) < most_steps()) {
      const Step step = context_.simulation->step();
      if (step.fault) {
        report_fault(*step.fault, tally, "while its residual is drained, ");
      }
      if (std::exchange(layout, step.layout) != step.layout) {
        details_.push_back(fmt::format("DDP rebuilt its buckets before iteration {}, as {}",
                                       step.iteration, outline(*layout)));
      }
      const Balance::Flow flow = add(Transition(nothing, step));
      if (flow == Balance::Flow::unknown) {
        ++tally.inconclusive;
        return;
      }
      balance_.require_bounded(tally);
      owed.push_back(balance_.norm_owed());
      silent = flow == Balance::Flow::silent ? silent + 1 : 0;
      const double pulse_owed = balance_.share_owed(pulse / (2 * ranks));
      if (flow >= Balance::Flow::dying && balance_.share_owed(0) == 0) {
        return balance_.check(tally);
      }
      if (pulsed && (pulse_owed == 0 ? silent >= 4 : silent * pulse_owed >= 20)) {
        return check_sums(pulse_owed > 0, tally);
      }
      const bool pulses = !pulsed && silent >= 2;
      feed(pulses ? pulse : 0);
      if (pulses) {
        details_.push_back(fmt::format(
            "to flush any threshold, it also fed gradients of ±{} in iteration {}, which both sums "
            "include",
            pulse, step.iteration + 1));
        pulsed = true;
        silent = 0;
      }
    }
    // A residual that still shrinks is only slow, as with a scaled sign. Smaller cases judge it.
    stalled_ = owed.back() >= 0.999 * owed[3 * owed.size() / 4] && tracker_.form().is_plain();
    tally.inconclusive += stalled_ ? 1 : 0;
  }

  /// An estimate must not settle far from a steady gradient. One that is still near zero may not
  /// have been selected yet.
  void require_convergence(Tally& tally) const {
    const double steady = pulse();
    feed(steady);
    std::vector<std::vector<ParameterStep>> history;
    const auto value = [&](std::size_t step, std::size_t id) {
      return history[step][id].results.front().values();
    };
    for (bool far = true; far && std::ssize(history) < most_steps();) {
      Step step = context_.simulation->step();
      const std::vector<RankState> nothing;
      if (step.fault) {
        return report_fault(*step.fault, tally, "under a steady gradient, ");
      }
      if (Transition(nothing, step).buckets.size() != step.layout->size()) {
        return;
      }
      far = std::ranges::any_of(step.parameters, [](const ParameterStep& one) {
        const std::vector<double> gradient = mean_gradient(one);
        return 4 * distance(one.results.front().values(), gradient) > norm(gradient);
      });
      history.push_back(std::move(step.parameters));
    }
    for (std::size_t id = 0; std::ssize(history) == most_steps() && id < history[0].size(); ++id) {
      const std::vector<double> gradient = mean_gradient(history.back()[id]);
      const std::vector<double> halfway = value(history.size() / 2, id);
      const std::vector<double> last = value(history.size() - 1, id);
      for (std::size_t i = 0; i < last.size() && distance(halfway, last) < steady / 1000; ++i) {
        if (std::abs(last[i]) > steady / 4) {
          tally.require_near(
              {"wrong-estimate", "under a steady gradient, the result settles far from it"},
              {.parameter = history[0][id].name, .element = i}, gradient[i], last[i], steady / 4);
        }
      }
    }
  }

  /// The flushing gradient's size: far above any threshold or grid step that the case has reached.
  [[nodiscard]] double pulse() const {
    return std::exp2(
        std::ceil(std::log2(8 * context_.scenario.ranks * std::max(1.0, balance_.scale()))));
  }

  /// If the residual was not found in the state, only the drain can judge, so it stays long even on
  /// many ranks.
  [[nodiscard]] int most_steps() const {
    return std::clamp(240 / context_.scenario.ranks, tracker_.loss() ? 120 : 16, 200);
  }

  /// Feeds alternating signs, since a hook may send only one sign.
  void feed(double magnitude) const {
    context_.simulation->take_gradients_from(
        [magnitude](const GradientKey& /*key*/, const Tensor& gradient) {
          std::vector<double> values(gradient.size(), magnitude);
          for (std::size_t i = 1; magnitude != 0 && i < values.size(); i += 2) {
            values[i] = -magnitude;
          }
          gradient.write(0, values);
        });
  }

  RunContext context_;
  Balance balance_;
  ResidualTracker tracker_;
  std::vector<std::string> details_;
  bool healthy_ = true;
  bool idle_ = true;
  bool stalled_ = false;
};

}  // namespace

Checker begin_drain(const RunContext& context) { return Drain(context); }

}  // namespace gradrig
