#include <fmt/format.h>

#include "properties/faults.hpp"
#include "properties/values/law_run.hpp"

namespace gradrig {
namespace {

constexpr int kStepsPerLook = 8;
/// No method keeps this many steps' gradients on purpose.
constexpr int kLongestHistory = 128;

/// Continues a run, and measures how its state grows.
class Growth {
 public:
  explicit Growth(Simulation& simulation) : simulation_(simulation) { step(); }

  /// The state's growth over the next few steps, in elements.
  std::int64_t next() {
    const std::int64_t before = elements;
    for (int steps = 0; steps < kStepsPerLook; ++steps) {
      step();
    }
    return elements - before;
  }

  std::int64_t elements = 0;
  std::string largest;  ///< The name of a tensor.

 private:
  void step() {
    const Step step = simulation_.step();
    if (Tally excused; step.fault) {
      report_fault(*step.fault, excused, "in a longer run, ");
      throw UnusableRun();
    }
    elements = 0;
    for (std::int64_t most = 0; const auto& [name, tensor] : step.ranks.front().found.tensors) {
      elements += tensor.size();
      largest = tensor.size() >= most ? name : largest;
      most = std::max(most, tensor.size());
    }
  }

  Simulation& simulation_;
};

/// Tells stored gradients from a log of statistics, which grows no faster on a larger model.
std::int64_t growth_on_larger_model(const RunContext& context) {
  Scenario larger = context.scenario;
  larger.model.parameters.front().shape.front() *= 4;
  Simulation simulation(larger, context.subject, {.finds_state = true});
  while (!simulation.done()) {
    simulation.step();
  }
  return simulation.failed() ? 0 : Growth(simulation).next();
}

void check_memory(const RunContext& context, Tally& tally) {
  Growth growth(*context.simulation);
  const std::int64_t first = growth.next();
  bool grows = first > 0 && growth_on_larger_model(context) >= 2 * first;
  for (int steps = kStepsPerLook; grows && steps < kLongestHistory; steps += kStepsPerLook) {
    grows = 2 * growth.next() >= first;
  }
  if (grows) {
    throw Violation(
        {"grows", "the state takes more memory at every step"}, {}, {},
        {fmt::format("after {} more steps it is {:.3g} times the size of the model, and holds {}",
                     kLongestHistory,
                     static_cast<double>(growth.elements) /
                         static_cast<double>(context.scenario.model.size()),
                     growth.largest)});
  }
  tally.checked += growth.elements > 0 ? 1 : 0;
}

/// Each step's record copies the whole state, so the model is one small matrix.
std::vector<Region> memory_regions(const SearchPlan& plan) {
  if (plan.plain.empty() || plan.subject.capabilities().has_contract) {
    return {};
  }
  Scenario scenario = plan.plain.back();
  scenario.model = Model::sequential({scenario.model.parameters.front()});
  return {{Aspect::plain, "", {scenario, plan.subject.name()}}};
}

}  // namespace

void register_memory(std::vector<Property>& all) {
  all.push_back({.name = "memory",
                 .summary = "The state does not grow with every step, in proportion to the model",
                 .hint = "A real job will run out of memory. Look for a list or a dict that gets a "
                         "tensor at every step, and for a key that is new each time.",
                 .begin = law(check_memory),
                 .runs_again = true,
                 .regions = memory_regions,
                 .takes_generated_cases = false,
                 .reads_state = true,
                 .position = 230});
}

}  // namespace gradrig
