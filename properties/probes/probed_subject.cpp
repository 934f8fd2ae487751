#include "properties/probes/probed_subject.hpp"

#include <algorithm>
#include <cmath>

#include "properties/search/generators.hpp"
#include "sim/subject/simulation.hpp"

namespace gradrig {
namespace {

struct FirstRun {
  Scenario scenario;  ///< It ends with the first compressed iteration, if there is one.
  bool compressed = false;
  bool faulted = false;
};

FirstRun until_compressed(const Subject& subject, const Scenario& probe) {
  FirstRun run{probe};
  for (Simulation simulation(probe, subject); !simulation.done() && !run.compressed;) {
    const Step step = simulation.step();
    run.scenario.iterations = step.iteration + 1;
    run.compressed = std::ranges::count(step.guarantees, "", &Guarantees::idle_reason) > 0;
    run.faulted = step.fault.has_value();
  }
  return run;
}

/// A subject may refuse some ranks or dtypes. If it refuses them all, this throws the first
/// refusal.
FirstRun first_run(const Subject& subject, const ScenarioOverrides& overrides) {
  std::exception_ptr refusal;
  for (const DType dtype : overrides.dtype ? std::vector{*overrides.dtype}
                                           : std::vector{DType::float32, DType::bfloat16,
                                                         DType::float16, DType::float64}) {
    for (const int ranks :
         overrides.ranks ? std::vector{std::min(*overrides.ranks, 16)} : std::vector{2, 4, 8, 1}) {
      Scenario probe{.model = overrides.model.value_or(
                         Model::sequential({{"weight", {48, 48}, dtype}, {"bias", {48}, dtype}})),
                     .ranks = ranks,
                     .iterations = kLongestWarmUp + 1};
      for (Parameter& parameter : probe.model.parameters) {
        parameter.dtype = overrides.dtype.value_or(parameter.dtype);
      }
      try {
        return until_compressed(subject, probe);
      } catch (const UnsupportedError&) {
        refusal = refusal ? refusal : std::current_exception();
      }
    }
  }
  std::rethrow_exception(refusal);
}

/// FSDP divides by the root of the ranks before a float16 sum, and again after it. Such a hook
/// needs that much room, and one that divides only afterwards overflows here.
bool has_room_for_root_of_ranks(const Subject& subject, Scenario probe, int ranks) {
  probe.ranks = ranks;
  try {
    Simulation simulation(probe, subject);
    simulation.take_gradients_from([&](const GradientKey& /*key*/, const Tensor& gradient) {
      gradient.fill(0.9 * traits(DType::float16).largest / std::sqrt(ranks));
    });
    Step step;
    while (!simulation.done()) {
      step = simulation.step();
    }
    return !step.fault && std::isfinite(step.ranks.front().buckets.front().result.peak());
  } catch (const UnsupportedError&) {
    return false;
  }
}

}  // namespace

class ProbedSubject::CountedRun final : public Run {
 public:
  CountedRun(const ProbedSubject& subject, std::unique_ptr<Run> inner)
      : subject_(subject), inner_(std::move(inner)) {}

  Step next(const StepInput& input) override {
    subject_.work_ += input.scenario.ranks * (std::ssize(input.scenario.model.parameters) + 1);
    return inner_->next(input);
  }

 private:
  const ProbedSubject& subject_;
  std::unique_ptr<Run> inner_;
};

ProbedSubject::ProbedSubject(const Subject& inner, const ScenarioOverrides& overrides)
    : ForwardingSubject(inner) {
  try {
    const FirstRun run = first_run(inner, overrides);
    warm_up_ = run.compressed ? run.scenario.iterations - 1 : 0;
    runs_ = !run.faulted;
    splits_divisor_ =
        run.compressed &&
        has_room_for_root_of_ranks(inner, run.scenario, std::min(overrides.ranks.value_or(8), 16));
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
  guarantees.headroom = splits_divisor_ ? std::sqrt(scenario.ranks) : 1;
  return guarantees;
}

}  // namespace gradrig
