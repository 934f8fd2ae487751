#include "properties/traits/measured_subject.hpp"

#include <algorithm>
#include <cmath>

#include "properties/faults.hpp"
#include "sim/subject/black_box.hpp"

namespace gradrig {
namespace {

/// A step under the real DDP takes about this many times as long as on stand-ins.
constexpr int kRealDdpWork = 2;
/// So many elements take as long as one more small parameter.
constexpr std::int64_t kElementsPerWork = 2000;

class MeasuredRun final : public Run {
 public:
  MeasuredRun(std::unique_ptr<Run> inner, const ScenarioOverrides& overrides,
              const Traits& measured, int weight)
      : inner_(std::move(inner)), overrides_(overrides), measured_(measured), weight_(weight) {}

  Step next(const StepInput& input) override {
    const Scenario& scenario = input.scenario;
    MeasuredSubject::work() +=
        weight_ * scenario.ranks *
        (std::ssize(scenario.model.parameters) + 1 + (scenario.model.size() / kElementsPerWork));
    Step step = inner_->next(input);
    if (const std::optional<Fault>& fault = step.fault) {
      if (is_refusal(*fault, input)) {
        throw Refusal(with_last_line(*fault));
      }
      if (is_not_asked_for(*fault, scenario)) {
        throw UnsupportedError(with_last_line(*fault));
      }
    }
    return step;
  }

 private:
  /// After a warm-up, the code that compresses sees the dtype for the first time. The subject may
  /// not refuse what the user has said that it supports.
  [[nodiscard]] bool is_refusal(const Fault& fault, const StepInput& input) const {
    const std::vector<Parameter>& all = input.scenario.model.parameters;
    const bool is_plain =
        std::ranges::count(all, DType::float32, &Parameter::dtype) == std::ssize(all);
    return fault.cause == Fault::Cause::refused && fault.kind == Fault::Kind::exception &&
           overrides_.supported == SupportedModels() &&
           (input.iteration == 0 || (input.iteration == measured_.warm_up && !is_plain));
  }

  [[nodiscard]] bool is_not_asked_for(const Fault& fault, const Scenario& scenario) const {
    if (fault.cause == Fault::Cause::not_on_gloo) {
      return overrides_.schedule != Schedule::overlapped;
    }
    return fault.cause == Fault::Cause::refused && fault.kind != Fault::Kind::exception &&
           !overrides_.asks_for(scenario.has("sub-group") ? "sub-group" : "unused");
  }

  std::unique_ptr<Run> inner_;
  const ScenarioOverrides& overrides_;
  const Traits& measured_;
  std::int64_t weight_;
};

}  // namespace

std::unique_ptr<Run> MeasuredSubject::start(const Scenario& scenario,
                                            const RunOptions& options) const {
  RunOptions chosen = options;
  chosen.stand_in = stands_in_;
  chosen.skipped_steps = std::max(options.skipped_steps, measured_.skipped_steps);
  return std::make_unique<MeasuredRun>(ForwardingSubject::start(scenario, chosen), overrides_,
                                       measured_, stands_in_ ? 1 : kRealDdpWork);
}

Guarantees MeasuredSubject::guarantees(const Scenario& scenario, const BucketLayout& bucket,
                                       int iteration) const {
  if (!measured_.refusal.empty()) {
    throw UnsupportedError(measured_.refusal);
  }
  Guarantees guarantees = ForwardingSubject::guarantees(scenario, bucket, iteration);
  guarantees.idle_reason = iteration < measured_.warm_up ? kPlainMean : "";
  guarantees.headroom = measured_.splits_divisor ? std::sqrt(scenario.ranks) : 1;
  return guarantees;
}

std::set<std::int64_t> MeasuredSubject::constants() const {
  std::set<std::int64_t> all = ForwardingSubject::constants();
  all.insert(measured_.constants.begin(), measured_.constants.end());
  return all;
}

std::int64_t& MeasuredSubject::work() {
  thread_local std::int64_t done = 0;
  return done;
}

}  // namespace gradrig
