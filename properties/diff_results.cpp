#include "properties/diff_results.hpp"

#include <algorithm>
#include <cmath>
#include <deque>
#include <gradrig/random.hpp>

#include "sim/base/vectors.hpp"
#include "sim/scenario/gradients.hpp"
#include "sim/step/rounding.hpp"

namespace gradrig {
namespace {

constexpr double kPerturbingRoundings = 4;
/// A correct subject may differ by this many times as much as the perturbed reference does.
constexpr double kWeakMargin = 4;

/// Nudges each element up or down at random. The opposite `sign` reverses every nudge.
GradientSource perturbed(const Scenario& scenario, double sign) {
  return [&scenario, sign](const GradientKey& key, const Tensor& gradient) {
    fill_gradient(scenario, key, gradient);
    const CounterRng rng(key.iteration, key.rank, key.parameter);
    const double step = sign * kPerturbingRoundings * traits(gradient.dtype()).roundoff;
    std::vector<double> values = gradient.values();
    for (std::size_t i = 0; i < values.size(); ++i) {
      values[i] *= rng.uniform(i) < 0.5 ? 1 - step : 1 + step;
    }
    gradient.write(0, values);
  };
}

/// Rank 0's result for the parameter. Empty if the step has none.
std::vector<double> result_of(const Step& step, int id) {
  return step.fault || step.parameters[id].results.empty()
             ? std::vector<double>()
             : step.parameters[id].results.front().values();
}

class ResultComparison {
 public:
  /// Throws a Violation. The subject's results are first multiplied by `factor`.
  void check(const Transition& reference, const std::vector<Step>& neighbours, const Step& checked,
             double factor, Tally& tally) const {
    if (reference.step.fault.has_value() != checked.fault.has_value()) {
      throw Violation({"one-side-failed", "only one of the two sides finished the step"}, {});
    }
    for (const BucketStep& bucket : reference.buckets) {
      // A residual carries each step's rounding on to the next.
      const double bound = black_box_rounding(bucket, reference.step.collectives).at(peaks_);
      for (const Slot& slot : bucket.layout().slots) {
        const std::vector<double> expected = result_of(reference.step, slot.id);
        std::vector<double> actual = result_of(checked, slot.id);
        std::ranges::transform(actual, actual.begin(), [=](double x) { return factor * x; });
        double spread = 0;
        for (const Step& neighbour : neighbours) {
          const std::vector<double> other = result_of(neighbour, slot.id);
          spread =
              std::max(spread, other.size() == expected.size() ? distance(other, expected) : 0);
        }
        if (actual.size() != expected.size() || !std::isfinite(bound + spread + norm(expected))) {
          ++tally.inconclusive;
        } else {
          compare(slot, expected, actual, bound, spread, tally);
        }
      }
    }
  }

  void add_peak(const Transition& reference) {
    double peak = 0;
    for (const BucketStep& bucket : reference.buckets) {
      for (int rank = 0; rank < bucket.ranks(); ++rank) {
        peak =
            std::max({peak, bucket.record(rank).input.peak(), bucket.record(rank).result.peak()});
      }
    }
    peaks_ += std::isfinite(peak) ? peak : 0;
  }

 private:
  static void compare(const Slot& slot, const std::vector<double>& expected,
                      const std::vector<double>& actual, double bound, double spread,
                      Tally& tally) {
    const bool near = std::ranges::equal(
        expected, actual, [=](double a, double b) { return std::abs(a - b) <= bound; });
    const bool weakly = !near && distance(expected, actual) <= kWeakMargin * spread;
    for (std::size_t i = 0; i < expected.size() && !weakly; ++i) {
      tally.require_near({"result-differs", "the result differs from the reference's"},
                         {0, slot.name, i}, expected[i], actual[i], bound);
    }
    ++tally.checked;
    tally.weak += weakly ? 1 : 0;
  }

  double peaks_ = 0;
};

/// Runs the reference independently, along with two copies whose gradients are a few roundings off.
class SideBySide final : public StepComparer {
 public:
  SideBySide(const Scenario& scenario, const Subject& reference) : before_(scenario.ranks) {
    for (const double sign : {1.0, -1.0}) {
      neighbours_.emplace_back(scenario, reference).take_gradients_from(perturbed(scenario, sign));
    }
  }

  Transition step_reference(Simulation& reference, const Transition& /*checked*/) override {
    if (reference.steps() > 0) {
      before_ = take_states(step_);
    }
    step_ = reference.step();
    nearby_.clear();
    for (Simulation& neighbour : neighbours_) {
      if (!neighbour.done()) {
        nearby_.push_back(neighbour.step());
      }
    }
    Transition transition(before_, step_);
    comparison_.add_peak(transition);
    return transition;
  }

  void compare(const Transition& reference, const Transition& checked,
               Tally& tally) const override {
    comparison_.check(reference, nearby_, checked.step, 1, tally);
  }

  [[nodiscard]] std::optional<double> sensitivity(const Transition& reference,
                                                  const Transition& checked) const override {
    const auto rejects = [&](double epsilon) {
      Finding finding{nullptr};
      finding.check(0, [&](Tally& tally) {
        comparison_.check(reference, nearby_, checked.step, 1 - epsilon, tally);
      });
      return finding.failure.has_value();
    };
    return rejects(0.5) ? std::optional(smallest_rejected(0.5, rejects)) : std::nullopt;
  }

 private:
  std::deque<Simulation> neighbours_;
  std::vector<RankState> before_;
  Step step_;
  std::vector<Step> nearby_;
  ResultComparison comparison_;
};

}  // namespace

Diff diff_results(const Scenario& scenario, const Subject& subject, const Subject& reference,
                  const ExamineOptions& options) {
  SideBySide comparer(scenario, reference);
  Diff result = diff_with(comparer, scenario, subject, reference, options);
  result.against = reference.name();
  if (result.backend.failure) {
    result.backend.failure->violation.explained = true;  // The usual hint is about kernels.
  }
  return result;
}

}  // namespace gradrig
