#include "properties/state/recovery.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "properties/non_finite.hpp"
#include "sim/scenario/event_type.hpp"
#include "sim/scenario/gradients.hpp"

namespace gradrig {
namespace {

/// A loss scaler halves its scale at each overflowed step. After this many, every gradient
/// underflows.
constexpr int kMostSpoiledSteps = 40;
/// Far more than any momentum, or the rescaling of a random selection, can amplify a gradient.
constexpr double kMostAmplification = 0x1p24;

double largest_finite(const Tensor& tensor) {
  if (const double peak = tensor.peak(); std::isfinite(peak)) {
    return peak;
  }
  double largest = 0;
  for (const double value : tensor.values()) {
    largest = std::isfinite(value) ? std::max(largest, std::abs(value)) : largest;
  }
  return largest;
}

/// Whether the scenario is the user's trace, with no overflow added by gradrig.
bool is_as_recorded(const Scenario& scenario) {
  return scenario.trace && !has_overflow_event(scenario);
}

/// The name of the first non-finite tensor in the rank's state.
std::optional<std::string> first_non_finite(const RankRecord& rank) {
  for (const auto& [name, tensor] : rank.found.tensors) {
    if (std::isinf(tensor.peak())) {
      return name;
    }
  }
  return std::nullopt;
}

class Recovery {
 public:
  Recovery(const RunContext& context, bool must_end_overflows)
      : context_(context), must_end_overflows_(must_end_overflows) {}

  void operator()(const Transition& transition, Tally& /*tally*/) {
    if (transition.buckets.empty() || has_weights(transition.step)) {
      return;
    }
    require_ordinary_size(transition);
    const bool result_overflows = has_overflowed_result(transition);
    // A trace's finite gradients may overflow inside the hook, as in a cast to float16.
    overflowed_ = overflowed_ || has_overflowed_input(transition) ||
                  (result_overflows && is_as_recorded(context_.scenario));
    if (overflowed_ && transition.step.iteration + 1 == context_.scenario.iterations &&
        (result_overflows || spoiled_state(transition.step)) && context_.simulation != nullptr) {
      run_on(transition.step);
    }
  }

 private:
  void require_ordinary_size(const Transition& transition) {
    double result = 0;
    for (const BucketStep& bucket : transition.buckets) {
      result = std::max(result, bucket.record(0).result.peak());
      for (int rank = 0; rank < bucket.ranks(); ++rank) {
        largest_ = std::max(largest_, largest_finite(bucket.record(rank).input));
      }
    }
    if (overflowed_ && std::isfinite(result) && result > kMostAmplification * largest_) {
      throw Violation(
          {"huge-after-overflow",
           "after an overflow comes a huge but finite result, which a loss scaler would apply"},
          {}, {},
          {fmt::format("it is {:.3g}, and no finite gradient was above {:.3g}", result, largest_)});
    }
  }

  /// Continues the run with ordinary gradients, until the subject works again.
  void run_on(const Step& last) {
    Scenario seeded = context_.scenario;
    seeded.trace.reset();
    seeded.events.clear();
    seeded.pattern = Pattern::normal;
    seeded.steady = false;
    // Healthy ranks get zeros, or their results would hide a rank that has stopped sending.
    std::vector<bool> idle;
    idle.reserve(last.ranks.size());
    for (const RankRecord& rank : last.ranks) {
      idle.push_back(!first_non_finite(rank) && spoiled_state(last));
    }
    context_.simulation->take_gradients_from(
        [seeded, idle](const GradientKey& key, const Tensor& gradient) {
          idle[key.rank] ? gradient.fill(0) : fill_gradient(seeded, key, gradient);
        });
    const std::vector<RankState> no_state;
    for (int steps = 1; !context_.simulation->failed(); ++steps) {
      const Step step = context_.simulation->step();
      const Transition transition(no_state, step);
      require_ordinary_size(transition);
      const bool overflows = has_overflowed_result(transition);
      const std::optional<std::string> spoiled = spoiled_state(step);
      if (overflows ? !must_end_overflows_ : !spoiled || !has_silent_bucket(transition)) {
        return;
      }
      if (steps == kMostSpoiledSteps) {
        fail(overflows, spoiled);
      }
    }
  }

  /// Every comparison with a NaN is false, so a threshold that has become NaN lets nothing through.
  static bool has_silent_bucket(const Transition& transition) {
    return std::ranges::any_of(transition.buckets, [](const BucketStep& bucket) {
      return bucket.record(0).result.peak() == 0 && largest_input(bucket) > 0;
    });
  }

  [[noreturn]] void fail(bool overflows, const std::optional<std::string>& spoiled) const {
    std::vector<std::string> details{
        fmt::format("gradrig ran {} more steps with ordinary gradients", kMostSpoiledSteps)};
    if (spoiled) {
      details.push_back(*spoiled);
    }
    const char* never_finite =
        is_as_recorded(context_.scenario)
            ? "the trace overflows, and the results never become finite again"
            : "after one overflow, the results never become finite again";
    throw Violation(
        overflows ? Symptom("no-recovery", never_finite)
                  : Symptom("silent-after-overflow", "after an overflow, the results stay zero"),
        {}, {}, details);
  }

  RunContext context_;
  bool must_end_overflows_;
  bool overflowed_ = false;
  /// The largest finite gradient, and at least 1, since a sign method returns 1 for any size.
  double largest_ = 1;
};

}  // namespace

std::optional<std::string> spoiled_state(const Step& step) {
  for (const RankRecord& rank : step.ranks) {
    if (const std::optional<std::string> name = first_non_finite(rank)) {
      return *name + " holds an inf or NaN";
    }
  }
  return std::nullopt;
}

Checker begin_recovery(const RunContext& context) {
  const Expectations expected = context.subject.capabilities().expected;
  // Other patterns may be too large for any hook.
  const bool must_end_overflows =
      is_as_recorded(context.scenario) ||
      (expected.recovers && context.scenario.pattern == Pattern::normal);
  if (must_end_overflows || expected.overflow_safe) {
    return Recovery(context, must_end_overflows);
  }
  return [](const Transition& /*transition*/, Tally& /*tally*/) {};
}

}  // namespace gradrig
