#include "properties/cases/overrides.hpp"

#include <algorithm>

#include "properties/cases/model_parts.hpp"
#include "sim/scenario/event_type.hpp"

namespace gradrig {

ScenarioOverrides ScenarioOverrides::seeded() const {
  ScenarioOverrides without = *this;
  without.trace.reset();
  if (ranks_are_the_traces && ranks == 1) {
    without.ranks.reset();
  }
  return without;
}

ScenarioOverrides ScenarioOverrides::for_laws() const {
  ScenarioOverrides without = seeded();
  without.model.reset();
  std::erase_if(without.events, [](const Event& event) { return !type_of(event).needs_model; });
  without.pattern.reset();
  without.steady = true;
  return without;
}

void ScenarioOverrides::apply(Scenario& scenario) const {
  const auto replace = [](auto& part, const auto& value) {
    if (value) {
      part = *value;
    }
  };
  scenario.model = model_for(std::move(scenario.model));
  scenario.trace = trace;
  replace(scenario.ranks, ranks);
  replace(scenario.iterations, iterations);
  replace(scenario.ddp.version, ddp);
  if (bucket_cap_mb) {
    // The cap may also set the first bucket's limit, which is then not free to vary.
    scenario.ddp.bucket_cap_mb = bucket_cap_mb;
    scenario.ddp.first_bucket_mb.reset();
  }
  if (first_bucket_mb) {
    scenario.ddp.first_bucket_mb = first_bucket_mb;
  }
  replace(scenario.ddp.static_graph, static_graph);
  replace(scenario.ddp.find_unused_parameters, find_unused_parameters);
  replace(scenario.pattern, pattern);
  replace(scenario.steady, steady);
  if (!any_ddp) {
    scenario.ddp.version = DdpVersion::v2;
    scenario.ddp.first_bucket_mb.reset();
  }
  std::erase_if(scenario.events,
                [&](const Event& event) { return skipped_events.contains(event.kind); });
  for (const Event& event : events) {
    if (std::ranges::count(scenario.events, event) == 0) {
      add_event(scenario, event);
    }
  }
  replace(scenario.schedule, schedule);
  replace(scenario.workers, workers);
}

void ScenarioOverrides::limit_ranks(Scenario& scenario) const {
  // Each rank of a black box may gather every rank's part.
  constexpr std::int64_t kMostGathered = 1 << 24;
  const std::int64_t size = takes_parts ? model_for(scenario.model).size() : 0;
  while (scenario.ranks > 2 && size * scenario.ranks * scenario.ranks > kMostGathered) {
    scenario.ranks = (scenario.ranks + 1) / 2;
  }
}

void ScenarioOverrides::make_room(Scenario& scenario) const {
  int last = 0;
  for (const Event& event : events) {
    last = std::max(last, event.where.iteration);
    scenario.ranks = std::max(scenario.ranks, event.where.rank + 1);
  }
  scenario.iterations = std::max(scenario.iterations, last + 2);
}

int ScenarioOverrides::no_sync() const { return Scenario{.model = {}, .events = events}.no_sync(); }

bool ScenarioOverrides::asks_for(std::string_view event_kind) const {
  return std::ranges::count(events, event_kind, &Event::kind) > 0 ||
         (event_kind == "unused" && find_unused_parameters == true);
}

bool ScenarioOverrides::has_float16() const {
  return dtype ? dtype == DType::float16
               : model &&
                     std::ranges::count(model->parameters, DType::float16, &Parameter::dtype) > 0;
}

Model ScenarioOverrides::model_for(Model usual) const {
  Model chosen;
  if (!model) {
    chosen = supported.narrowed(std::move(usual));
  } else {
    chosen = takes_parts && !trace ? part_like(usual, *model) : *model;
  }
  for (Parameter& parameter : chosen.parameters) {
    parameter.dtype = dtype.value_or(parameter.dtype);
  }
  return chosen;
}

bool ScenarioOverrides::hold_in(const Scenario& scenario) const {
  Scenario overridden = scenario;
  apply(overridden);
  return overridden == scenario;
}

}  // namespace gradrig
