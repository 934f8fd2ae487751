// A gradient is all zeros, or one of its elements is inf or NaN, or all are infinite.
#include <cmath>
#include <gradrig/random.hpp>

#include "sim/scenario/event_type.hpp"

namespace gradrig {
namespace {

/// A case has at most one of the four kinds.
void generate_special_value(Rng& rng, Scenario& scenario, int first_compressed) {
  if (scenario.trace || !rng.percent(scenario.steady ? 60 : 30)) {
    return;
  }
  const std::string kind = rng.one_of({"zeros", "zeros", "zeros", "inf", "nan", "overflow"});
  // State is at its most fragile when it is first made.
  const int iteration = rng.percent(60) ? std::min(first_compressed, scenario.iterations - 1)
                                        : rng.below(scenario.iterations);
  const bool whole = kind == "zeros" || kind == "overflow";
  const int rank =
      whole && rng.percent(kind == "zeros" ? 85 : 30) ? kEvery : rng.below(scenario.ranks);
  const int parameter =
      whole && rng.percent(50) ? kEvery : rng.below(scenario.model.parameters.size());
  add_event(scenario, {kind, {iteration, rank, parameter}});
}

Tensor chosen_element(const Scenario& scenario, const Tensor& gradient) {
  return gradient.slice(static_cast<std::int64_t>(mix(scenario.seed) % gradient.size()), 1);
}

void overflow_all(const Scenario& /*scenario*/, const Tensor& gradient) {
  std::vector<double> values = gradient.values();
  for (double& value : values) {
    value = std::copysign(HUGE_VAL, value);
  }
  gradient.write(0, values);
}

}  // namespace

void register_special_values(std::vector<EventType>& all) {
  const auto add = [&](const char* name, const char* help, const char* coverage_name,
                       decltype(EventType::apply) apply, const char* hint) {
    all.push_back({.name = name,
                   .scope = EventType::Scope::gradient,
                   .position = 40,
                   .help = help,
                   .coverage_name = coverage_name,
                   .simpler = one_iteration_earlier<0>,
                   .apply = apply,
                   .hint = hint,
                   .overflows = true});
  };
  const char* of_overflow =
      "Check that a step which overflows shows in the result, and leaves the state unchanged.";
  add(
      "zeros", "The gradient is zero", "zero-gradient",
      [](const Scenario& /*scenario*/, const Tensor& gradient) { gradient.fill(0); },
      "Look for a division by a norm or a scale of zero, or for state that a zero stays in.");
  all.back().generate = generate_special_value;
  all.back().overflows = false;
  add(
      "inf", "One element is infinite", "inf",
      [](const Scenario& scenario, const Tensor& gradient) {
        chosen_element(scenario, gradient).fill(HUGE_VAL);
      },
      of_overflow);
  add(
      "nan", "One element is NaN", "nan",
      [](const Scenario& scenario, const Tensor& gradient) {
        chosen_element(scenario, gradient).fill(std::nan(""));
      },
      of_overflow);
  add("overflow", "Every element is infinite, with its own sign", "overflow", overflow_all,
      of_overflow);
}

}  // namespace gradrig
