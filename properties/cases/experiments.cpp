#include "properties/cases/experiments.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "sim/base/text.hpp"
#include "sim/scenario/event_type.hpp"

namespace gradrig {

std::vector<Experiment> experiments_on(const Scenario& original) {
  std::vector<Experiment> all;
  for (const EventType& type : event_types()) {
    const bool is_of_values = type.scope == EventType::Scope::gradient && type.apply != nullptr;
    all.push_back({"the event " + quote(type.name), original, type.hint, type.name, is_of_values});
    std::erase_if(all.back().scenario.events,
                  [&](const Event& event) { return event.kind == type.name; });
  }
  const std::int64_t longest =
      std::ranges::max(original.model.parameters, {}, &Parameter::size).size();
  all.push_back(
      {"a tensor of " + counted(longest, "element"), original,
       "Look for an index or a count in a narrow type, and at what happens at a limit on sizes."});
  for (Parameter& parameter : all.back().scenario.model.parameters) {
    // A trace has no gradients for other shapes.
    if (parameter.size() > 255 && !original.trace) {
      parameter.shape = Shape(parameter.shape.size(), 3);
    }
  }
  for (const DType dtype : {DType::float16, DType::bfloat16, DType::float64}) {
    all.push_back(
        {std::string(name_of(dtype)), original,
         fmt::format("Look for code that takes the bucket to be float32, or for a value that {} "
                     "cannot hold.",
                     name_of(dtype))});
    for (Parameter& parameter : all.back().scenario.model.parameters) {
      parameter.dtype = parameter.dtype == dtype ? DType::float32 : parameter.dtype;
    }
  }
  all.push_back({.feature = fmt::format("the pattern '{}'", name_of(original.pattern)),
                 .scenario = original,
                 .is_of_values = true});
  all.back().scenario.pattern = Pattern::normal;
  std::erase_if(all, [&](const Experiment& one) { return one.scenario == original; });
  return all;
}

Scenario with_ranks(Scenario scenario, int ranks) {
  scenario.ranks = ranks;
  for (Event& event : scenario.events) {
    event.where.rank = std::min(event.where.rank, ranks - 1);
  }
  return scenario;
}

}  // namespace gradrig
