#include "properties/rerun.hpp"

#include <fmt/format.h>

#include "properties/faults.hpp"
#include "sim/step/comparison.hpp"

namespace gradrig {

constexpr int kSteadyIterations = 6;

Rerun::Rerun(const RunContext& context, Scenario scenario, std::string_view how, bool reloads)
    : simulation_(std::make_shared<Simulation>(std::move(scenario), context.subject,
                                               RunOptions{Detail::bare, context.threads, reloads})),
      how_(how),
      iterations_(context.scenario.steady && !context.scenario.has("resume") ? kSteadyIterations
                                                                             : kMaxIterations) {}

void Rerun::operator()(const Transition& transition, Tally& tally) const {
  if (transition.step.fault || simulation_->done() || transition.step.iteration >= iterations_) {
    return;
  }
  const Step other = simulation_->step(&transition.step);
  if (const std::optional<Fault>& fault = other.fault) {
    return report_fault(*fault, tally, fmt::format("when {}, ", how_));
  }
  for (const BucketStep& bucket : transition.buckets) {
    const Tensor& again = other.ranks.front().buckets[bucket.layout().index].result;
    if (!identical(again, bucket.record(0).result)) {
      const std::string what = fmt::format("the result differs when {}", how_);
      if (again.size() != bucket.layout().size) {
        throw Violation({"result-differs", what}, {0});
      }
      for (const Slot& slot : bucket.layout().slots) {
        require_equal({"result-differs", what}, {0, slot.name}, again.slice(slot.offset, slot.size),
                      bucket.result(0, slot));
      }
    }
    ++tally.checked;
  }
}

}  // namespace gradrig
