#include "sim/scenario/event_type.hpp"

#include <fmt/format.h>

namespace gradrig {

std::span<const EventType> event_types() {
  static const std::vector<EventType> types = [] {
    std::vector<EventType> all;
    register_all(all);
    std::ranges::stable_sort(all, {}, &EventType::position);
    return all;
  }();
  return types;
}

const EventType& type_of(const Event& event) {
  return find_named("event", event.kind, event_types());
}

void add_event(Scenario& scenario, const Event& event) {
  using Scope = EventType::Scope;
  const Scope scope = type_of(event).scope;
  std::erase_if(scenario.events, [&](const Event& other) {
    return scope == Scope::run ? other.kind == event.kind
                               : scope != Scope::gradient && other == event;
  });
  if (scope == Scope::run && event.value == 0) {
    return;
  }
  const auto order = [](const Event& one) {
    const EventType& type = type_of(one);
    return type.scope == Scope::gradient
               ? std::tuple(type.scope, 0, 0)
               : std::tuple(type.scope, type.position, one.where.iteration);
  };
  scenario.events.insert(std::ranges::upper_bound(scenario.events, order(event), {}, order), event);
}

bool has_overflow_event(const Scenario& scenario) {
  return std::ranges::any_of(scenario.events,
                             [](const Event& event) { return type_of(event).overflows; });
}

double value_of(const Scenario& scenario, std::string_view kind) {
  const auto found = std::ranges::find(scenario.events, kind, &Event::kind);
  return found == scenario.events.end() ? 0 : found->value;
}

std::string describe(const Event& event, const Model& model) {
  if (const auto own = type_of(event).describe) {
    return own(event);
  }
  const auto one = [](std::string_view noun, int number) {
    return number == kEvery ? fmt::format("every {}", noun) : fmt::format("{} {}", noun, number);
  };
  const GradientKey& where = event.where;
  return fmt::format("{} in {}, {}, {}", event.kind, one("iteration", where.iteration),
                     one("rank", where.rank),
                     where.parameter == kEvery ? "every parameter"
                                               : quote(model.parameters[where.parameter].name));
}

}  // namespace gradrig
