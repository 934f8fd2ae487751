#include <fmt/format.h>

#include <map>

#include "properties/job/step_check.hpp"
#include "properties/values/multiples.hpp"

namespace gradrig::job {
namespace {

constexpr int kFewestSteps = 3;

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
      }
    }
    steps_ += is_judged ? 1 : 0;
  }

  [[nodiscard]] PropertyResult conclude() const override {
    const Run* first = nullptr;
    const Run* brief = nullptr;
    for (const auto& [id, run] : runs_) {
      const Run*& kept = run.steps >= kFewestSteps || run.is_sum ? first : brief;
      kept = run.is_steady && (kept == nullptr || run.since < kept->since) ? &run : kept;
    }
    if (first == nullptr && brief != nullptr && steps_ < kFewestSteps) {
      return {"gain",
              steps_,
              {},
              fmt::format("a result was {:.3g} times the mean; more steps would tell a wrong scale "
                          "from a clip or a momentum",
                          brief->multiple.factor),
              true};
    }
    if (first == nullptr) {
      return {"gain", steps_};
    }
    return {"gain",
            steps_,
            {{.property = "gain",
              .code = "wrong-scale",
              .message = "the result is another multiple of the mean gradient than 1",
              .lines = {fmt::format("it is {:.3g} times the mean from this step on",
                                    first->multiple.factor),
                        "with a hook, nothing else divides by the number of ranks"},
              .step = first->since,
              .parameter = first->parameter}}};
  }

 private:
  /// From a parameter's first step whose factor is not 1.
  struct Run {
    std::string parameter;
    Multiple multiple;
    int since;
    int steps = 0;
    bool is_steady = true;
    bool is_sum = true;  ///< No clip or momentum gives that at once, so one step shows it.
  };

  void note(const ParameterMeans& parameter, const Multiple& multiple, const WatchedStep& step) {
    const double rounding = parameter.rounding.relative;
    const int id = parameter.slot->id;
    if (!runs_.contains(id) && multiple.is_one(rounding)) {
      return;
    }
    Run& run =
        runs_.try_emplace(id, Run{parameter.slot->name, multiple, step.number()}).first->second;
    const Multiple change{multiple.factor / run.multiple.factor,
                          std::max(multiple.error, run.multiple.error)};
    run.is_steady = run.is_steady && change.is_one(rounding);
    const Multiple of_sum{multiple.factor / static_cast<double>(step.ranks.size()), multiple.error};
    run.is_sum =
        run.is_sum && of_sum.is_one(rounding) && !multiple.is_one(rounding) && steps_ == run.steps;
    run.steps += multiple.is_one(rounding) ? 0 : 1;
  }

  std::map<int, Run> runs_;
  std::int64_t steps_ = 0;
};

}  // namespace

std::unique_ptr<StepCheck> watch_gain() { return std::make_unique<GainCheck>(); }

}  // namespace gradrig::job
