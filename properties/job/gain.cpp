#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "properties/job/step_check.hpp"
#include "properties/values/multiples.hpp"
#include "sim/base/vectors.hpp"

namespace gradrig::job {
namespace {

constexpr int kFewestSteps = 3;
/// Two, since the first step may be an exception, such as a clipped one. Momentum gives a new
/// factor at each step.
constexpr std::size_t kMostFactors = 2;

struct Factor {
  Multiple multiple;
  int since;
  int steps = 0;
};

/// One parameter's factors, from the first step whose result is a multiple of the mean other than
/// 1.
struct Factors {
  std::string parameter;
  std::vector<Factor> first{};
  int steps = 0;
  /// Whether every result was the sum over the ranks. No clip or momentum gives that from the
  /// start, so one step is enough evidence.
  bool is_sum = true;

  /// The factor seen in at least 3 of 4 steps. A hook that sends every other step reaches only 2 of
  /// 4.
  [[nodiscard]] const Factor* usual() const {
    const auto found = std::ranges::find_if(
        first, [&](const Factor& each) { return 4 * each.steps >= 3 * steps; });
    return found == first.end() ? nullptr : &*found;
  }
};

Problem problem_of(const Factors& factors) {
  return {.property = "gain",
          .code = "wrong-scale",
          .message = "the result is another multiple of the mean gradient than 1",
          .lines = {fmt::format("it is {:.3g} times the mean from this step on",
                                factors.usual()->multiple.factor),
                    "with a hook, nothing else divides by the number of ranks"},
          .step = factors.usual()->since,
          .parameter = factors.parameter};
}

/// A momentum or a clip changes the factor from step to step. A wrong divisor keeps it.
class GainCheck final : public StepCheck {
 public:
  void add(const StepMeans& means) override {
    if (!means.is_plain()) {
      return;
    }
    bool is_judged = false;
    for (const ParameterMeans& parameter : means.parameters) {
      if (const std::optional<Multiple> multiple = multiple_of(parameter.result, parameter.mean)) {
        is_judged = true;
        note(parameter, *multiple, means.step);
      } else if (factors_.contains(parameter.slot->id) && norm(parameter.result) == 0 &&
                 norm(parameter.mean) > 0) {
        ++factors_[parameter.slot->id].steps;
      }
    }
    steps_ += is_judged ? 1 : 0;
    ++plain_steps_;
  }

  [[nodiscard]] PropertyResult conclude() const override {
    PropertyResult result{"gain", steps_};
    for (const auto& [id, factors] : factors_) {
      const Factor* usual = factors.usual();
      if (usual != nullptr && (usual->steps >= kFewestSteps || factors.is_sum)) {
        if (result.problems.empty() || usual->since < result.problems.front().step) {
          result.problems = {problem_of(factors)};
        }
      } else if (usual != nullptr && plain_steps_ < kFewestSteps) {
        result.is_in_doubt = true;
        result.remark = fmt::format(
            "a result was {:.3g} times the mean; more steps would tell a wrong scale from a clip",
            usual->multiple.factor);
      }
    }
    if (2 * steps_ < plain_steps_) {
      result.remark = "the results are too coarse to show their scale here; check can judge it";
    }
    return result;
  }

 private:
  void note(const ParameterMeans& parameter, const Multiple& multiple, const WatchedStep& step) {
    const double rounding = parameter.rounding.relative;
    const bool is_one = multiple.is_one(rounding);
    if (!factors_.contains(parameter.slot->id) && is_one) {
      return;
    }
    Factors& factors = factors_.try_emplace(parameter.slot->id, parameter.slot->name).first->second;
    const auto is_about = [&](double factor, double error) {
      return !is_one &&
             Multiple{multiple.factor / factor, std::max(multiple.error, error)}.is_one(rounding);
    };
    factors.is_sum = factors.is_sum && factors.steps == plain_steps_ &&
                     is_about(static_cast<double>(step.ranks.size()), 0);
    ++factors.steps;
    const auto same = std::ranges::find_if(factors.first, [&](const Factor& each) {
      return is_about(each.multiple.factor, each.multiple.error);
    });
    if (same != factors.first.end()) {
      ++same->steps;
    } else if (!is_one && factors.first.size() < kMostFactors) {
      factors.first.push_back({multiple, step.number(), 1});
    }
  }

  std::map<int, Factors> factors_;
  std::int64_t steps_ = 0;
  std::int64_t plain_steps_ = 0;
};

}  // namespace

std::unique_ptr<StepCheck> watch_gain() { return std::make_unique<GainCheck>(); }

}  // namespace gradrig::job
