// A gradient is all zeros, or one of its elements is inf or NaN.
#include <cmath>
#include <gradrig/random.hpp>

#include "sim/scenario/event_type.hpp"

namespace gradrig {
namespace {

/// A case has at most one of the three.
void generate_special_value(Rng& rng, Scenario& scenario, int first_compressed) {
  if (scenario.trace || !rng.percent(scenario.steady ? 60 : 30)) {
    return;
  }
  const std::string kind = rng.one_of({"zeros", "zeros", "inf", "nan"});
  // State is at its most fragile when it is first made.
  const int iteration = rng.percent(60) ? std::min(first_compressed, scenario.iterations - 1)
                                        : rng.below(scenario.iterations);
  const bool zeros = kind == "zeros";
  const int rank = zeros && rng.percent(85) ? kEvery : rng.below(scenario.ranks);
  const int parameter =
      zeros && rng.percent(50) ? kEvery : rng.below(scenario.model.parameters.size());
  add_event(scenario, {kind, {iteration, rank, parameter}});
}

Tensor chosen_element(const Scenario& scenario, const Tensor& gradient) {
  return gradient.slice(static_cast<std::int64_t>(mix(scenario.seed) % gradient.size()), 1);
}

}  // namespace

void register_special_values(std::vector<EventType>& all) {
  constexpr auto kScope = EventType::Scope::gradient;
  all.push_back({"zeros", kScope, 40, "The gradient is zero", "zero-gradient",
                 generate_special_value, one_iteration_earlier<0>,
                 [](const Scenario& /*scenario*/, const Tensor& gradient) { gradient.fill(0); }});
  all.push_back({"inf", kScope, 41, "One element is infinite", "inf", nullptr,
                 one_iteration_earlier<0>, [](const Scenario& scenario, const Tensor& gradient) {
                   chosen_element(scenario, gradient).fill(HUGE_VAL);
                 }});
  all.push_back({"nan", kScope, 42, "One element is NaN", "nan", nullptr, one_iteration_earlier<0>,
                 [](const Scenario& scenario, const Tensor& gradient) {
                   chosen_element(scenario, gradient).fill(std::nan(""));
                 }});
}

}  // namespace gradrig
