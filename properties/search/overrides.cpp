#include "properties/search/overrides.hpp"

#include <algorithm>

#include "sim/scenario/event_type.hpp"

namespace gradrig {

void ScenarioOverrides::apply(Scenario& scenario) const {
  const auto pin = [](auto& part, const auto& value) {
    if (value) {
      part = *value;
    }
  };
  pin(scenario.model, model);
  for (Parameter& parameter : scenario.model.parameters) {
    pin(parameter.dtype, dtype);
  }
  scenario.trace = trace;
  pin(scenario.ranks, ranks);
  pin(scenario.iterations, iterations);
  pin(scenario.ddp.version, ddp);
  if (bucket_cap_mb) {
    // The cap may also set the first bucket's limit, which is then not free to vary.
    scenario.ddp.bucket_cap_mb = bucket_cap_mb;
    scenario.ddp.first_bucket_mb.reset();
  }
  if (first_bucket_mb) {
    scenario.ddp.first_bucket_mb = first_bucket_mb;
  }
  pin(scenario.ddp.static_graph, static_graph);
  pin(scenario.ddp.find_unused_parameters, find_unused_parameters);
  pin(scenario.pattern, pattern);
  pin(scenario.steady, steady);
  if (real_ddp) {
    scenario.ddp.version = DdpVersion::v2;
    scenario.ddp.first_bucket_mb.reset();
    std::erase_if(scenario.events, [](const Event& event) { return event.kind == "resume"; });
  }
  for (const Event& event : events) {
    if (std::ranges::count(scenario.events, event) == 0) {
      add_event(scenario, event);
    }
  }
  pin(scenario.schedule, schedule);
  pin(scenario.workers, workers);
}

int ScenarioOverrides::no_sync() const { return Scenario{.model = {}, .events = events}.no_sync(); }

bool ScenarioOverrides::hold_in(const Scenario& scenario) const {
  Scenario pinned = scenario;
  apply(pinned);
  return pinned == scenario;
}

}  // namespace gradrig
