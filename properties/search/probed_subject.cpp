#include "properties/search/probed_subject.hpp"

#include <algorithm>

#include "properties/search/generators.hpp"
#include "sim/subject/simulation.hpp"

namespace gradrig {
namespace {

int warm_up_in(const Subject& subject, const Scenario& probe) {
  for (Simulation simulation(probe, subject); !simulation.done();) {
    const Step step = simulation.step();
    if (std::ranges::count(step.guarantees, "", &Guarantees::idle_reason) > 0) {
      return step.iteration;
    }
  }
  return 0;
}

/// A subject may refuse some ranks or dtypes. If it refuses them all, this throws the first
/// refusal.
int observed_warm_up(const Subject& subject, const ScenarioOverrides& overrides) {
  std::exception_ptr refusal;
  for (const DType dtype : {DType::float32, DType::bfloat16, DType::float16, DType::float64}) {
    for (const int ranks : {2, 4, 8, 1}) {
      Scenario probe{.model = overrides.model.value_or(
                         Model::sequential({{"weight", {48, 48}, dtype}, {"bias", {48}, dtype}})),
                     .ranks = std::min(overrides.ranks.value_or(ranks), 16),
                     .iterations = kLongestWarmUp + 1};
      for (Parameter& parameter : probe.model.parameters) {
        parameter.dtype = overrides.dtype.value_or(parameter.dtype);
      }
      try {
        return warm_up_in(subject, probe);
      } catch (const UnsupportedError&) {
        refusal = refusal ? refusal : std::current_exception();
      }
    }
  }
  std::rethrow_exception(refusal);
}

}  // namespace

class ProbedSubject::CountedRun final : public Run {
 public:
  CountedRun(const ProbedSubject& subject, std::unique_ptr<Run> inner)
      : subject_(subject), inner_(std::move(inner)) {}

  Step next(const StepInput& input) override {
    subject_.work_ += input.scenario.ranks * (std::ssize(input.scenario.model.parameters) + 1);
    Step step = inner_->next(input);
    subject_.hangs_ += step.fault && step.fault->hung ? 1 : 0;
    return step;
  }

 private:
  const ProbedSubject& subject_;
  std::unique_ptr<Run> inner_;
};

ProbedSubject::ProbedSubject(const Subject& inner, const ScenarioOverrides& overrides)
    : ForwardingSubject(inner) {
  try {
    warm_up_ = observed_warm_up(inner, overrides);
  } catch (const UnsupportedError& error) {
    refusal_ = error.what();
  }
}

std::unique_ptr<Run> ProbedSubject::start(const Scenario& scenario,
                                          const RunOptions& options) const {
  return std::make_unique<CountedRun>(*this, ForwardingSubject::start(scenario, options));
}

Guarantees ProbedSubject::guarantees(const Scenario& scenario, const BucketLayout& bucket,
                                     int iteration) const {
  if (!refusal_.empty()) {
    throw UnsupportedError(refusal_);
  }
  Guarantees guarantees = ForwardingSubject::guarantees(scenario, bucket, iteration);
  guarantees.idle_reason = iteration < warm_up_ ? kPlainMean : "";
  return guarantees;
}

}  // namespace gradrig
