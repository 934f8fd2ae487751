// What a model has besides its gradients: parameters that are frozen, and weights that are not
// zero.
#include <fmt/format.h>

#include "sim/scenario/event_type.hpp"

namespace gradrig {
namespace {

constexpr int kMostFrozen = 100;

void generate_frozen(Rng& rng, Scenario& scenario, int /*first_compressed*/) {
  add_event(scenario, {.kind = "frozen", .value = rng.percent(8) ? 1.0 : 0});
}

void validate_frozen(const Scenario& scenario) {
  if (const double count = value_of(scenario, "frozen"); count < 0 || count > kMostFrozen) {
    throw InputError(fmt::format("--frozen is {:g}, but must be from 0 to {}", count, kMostFrozen));
  }
}

}  // namespace

void register_model_state(std::vector<EventType>& all) {
  all.push_back(
      {.name = "frozen",
       .scope = EventType::Scope::run,
       .position = 80,
       .help = "For PyTorch code: further parameters, which come first and need no gradient",
       .coverage_name = "",
       .generate = generate_frozen,
       .validate = validate_frozen,
       .describe =
           [](const Event& event) {
             return "the model begins with " +
                    counted(static_cast<std::int64_t>(event.value), "frozen parameter");
           },
       .hint = "Leave out the parameters whose requires_grad is False, in every list.",
       .needs_model = true});
  // No case is generated with it, since weight decay would then look like a leak.
  all.push_back({.name = "weights",
                 .scope = EventType::Scope::run,
                 .position = 90,
                 .help = "For PyTorch code: the size of the first weights, in place of zeros",
                 .coverage_name = "",
                 .describe =
                     [](const Event& event) {
                       return fmt::format("the weights start at {0:g} and -{0:g} in turn",
                                          event.value);
                     },
                 .hint = "Look for a copy of the weights that starts at zero.",
                 .needs_model = true});
}

}  // namespace gradrig
