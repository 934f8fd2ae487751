// A loss scaler halves its scale, and so all gradients from then on. A C++ hook is told.
#include <cmath>

#include "sim/scenario/event_type.hpp"

namespace gradrig {
namespace {

/// A real scaler halves its scale after an overflow. Its other change, a doubling, follows none.
void generate_loss_scale(Rng& rng, Scenario& scenario, int /*first_compressed*/) {
  if (scenario.trace || scenario.steady || scenario.iterations < 2) {
    return;
  }
  const auto overflow = std::ranges::find_if(scenario.events, [](const Event& event) {
    return event.kind == "inf" || event.kind == "nan" || event.kind == "overflow";
  });
  const bool overflows = overflow != scenario.events.end();
  const int iteration =
      overflows ? overflow->where.iteration + 1 : rng.between(1, scenario.iterations - 1);
  if (iteration < scenario.iterations && rng.percent(overflows ? 50 : 5)) {
    add_event(scenario, {"loss-scale", {iteration, kEvery, kEvery}});
  }
}

void halve(const Scenario& /*scenario*/, const Tensor& gradient) {
  std::vector<double> values = gradient.values();
  for (double& value : values) {
    value /= 2;
  }
  gradient.write(0, values);
}

}  // namespace

double loss_scale_change(const Scenario& scenario, int iteration) {
  const auto halvings = std::ranges::count_if(scenario.events, [&](const Event& event) {
    return event.where.iteration == iteration && event.kind == "loss-scale";
  });
  return std::ldexp(1.0, -static_cast<int>(halvings));
}

void register_loss_scale(std::vector<EventType>& all) {
  all.push_back(
      {.name = "loss-scale",
       .scope = EventType::Scope::iteration,
       .position = 60,
       .help = "From this iteration on, the loss scale is half as large",
       .coverage_name = "loss-scale",
       .generate = generate_loss_scale,
       .simpler = one_iteration_earlier<1>,
       .apply = halve,
       .describe =
           [](const Event& event) {
             return "the loss scale is halved before iteration " +
                    std::to_string(event.where.iteration);
           },
       .hint = "Look for a residual, a scale or a threshold that is kept from earlier gradients.",
       .lasts = true});
}

}  // namespace gradrig
