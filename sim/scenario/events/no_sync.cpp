// Each iteration begins with backward passes under no_sync, whose gradients add up locally.
#include <fmt/format.h>

#include <limits>

#include "sim/scenario/event_type.hpp"

namespace gradrig {
namespace {

void generate_no_sync(Rng& rng, Scenario& scenario, int /*first_compressed*/) {
  if (!scenario.trace) {
    add_event(scenario, no_sync_event(rng.percent(12) ? rng.between(1, 3) : 0));
  }
}

void validate_passes(const Scenario& scenario) {
  if (scenario.no_sync() > kMaxNoSync) {
    throw InputError(fmt::format("--no-sync is {}; the limit is {}", scenario.no_sync(),
                                 with_commas(kMaxNoSync)));
  }
  const std::int64_t passes =
      (scenario.steady ? 1 : scenario.iterations) * (std::int64_t{scenario.no_sync()} + 1);
  const int limit = scenario.trace ? passes_in(*scenario.trace) : std::numeric_limits<int>::max();
  if (scenario.no_sync() < 0 || passes > limit) {
    throw InputError(fmt::format(
        "--no-sync {} and {} take {} backward passes, and {} {}; lower one of them",
        scenario.no_sync(), counted(scenario.iterations, "iteration"), with_commas(passes),
        scenario.trace ? "the trace has" : "the limit is", with_commas(limit)));
  }
}

}  // namespace

void register_no_sync(std::vector<EventType>& all) {
  all.push_back({.name = "no-sync",
                 .scope = EventType::Scope::run,
                 .position = 20,
                 .help = "Backward passes under no_sync in each iteration",
                 .coverage_name = "no-sync",
                 .generate = generate_no_sync,
                 .validate = validate_passes,
                 .describe =
                     [](const Event& event) {
                       return fmt::format("no_sync for {:g} of {:g} backward passes", event.value,
                                          event.value + 1);
                     },
                 .hint = "Check what is counted for each backward pass, and not for each step."});
}

}  // namespace gradrig
