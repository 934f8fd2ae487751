#include "properties/cases/shrinking.hpp"

#include <algorithm>
#include <gradrig/error.hpp>
#include <utility>

#include "sim/scenario/event_type.hpp"

namespace gradrig {
namespace {

constexpr int kFewParameters = 8;

/// Values below `value`, from `least` up, ever closer to it.
std::vector<std::int64_t> smaller(std::int64_t value, std::int64_t least) {
  std::vector<std::int64_t> values;
  for (std::int64_t gap = value - least; gap > 0; gap /= 2) {
    values.push_back(value - gap);
  }
  return values;
}

/// Renumbers the events along one axis. `move` returns nothing to drop an event.
template <typename Move>
void move_events(Scenario& scenario, int GradientKey::* axis, Move move) {
  for (Event event : std::exchange(scenario.events, {})) {
    int& place = event.where.*axis;
    if (const std::optional<int> moved = place == kEvery ? kEvery : move(place)) {
      place = *moved;
      scenario.events.push_back(event);
    }
  }
}

/// The new index of item `number` after `count` items from `first` on are removed.
std::optional<int> renumbered(int number, int first, int count) {
  if (number < first) {
    return number;
  }
  return number < first + count ? std::nullopt : std::optional(number - count);
}

/// A copy of the trace with only the gradients that `move` keeps, under the keys that it gives
/// them, and each cut to its parameter's size.
template <typename Move>
void cut_trace(Scenario& scenario, Move move) {
  if (!scenario.trace) {
    return;
  }
  Trace cut;
  for (const auto& [old_key, gradient] : *scenario.trace) {
    if (const std::optional<GradientKey> key = move(old_key)) {
      cut[*key] = gradient.slice(0, scenario.model.parameters[key->parameter].size());
    }
  }
  scenario.trace = std::make_shared<const Trace>(std::move(cut));
}

/// Removes `count` items from `first` on, along one axis of the trace.
void cut_trace(Scenario& scenario, int GradientKey::* axis, int first, int count) {
  cut_trace(scenario, [&](GradientKey key) -> std::optional<GradientKey> {
    const std::optional<int> place = renumbered(key.*axis, first, count);
    key.*axis = place.value_or(0);
    return place ? std::optional(key) : std::nullopt;
  });
}

void remove_iterations(Scenario& scenario, int first, int count) {
  const int passes = scenario.no_sync() + 1;
  if (!scenario.steady) {
    cut_trace(scenario, &GradientKey::iteration, first * passes,
              first > 0 ? kMaxIterations : count * passes);
  }
  scenario.iterations -= count;
  move_events(scenario, &GradientKey::iteration,
              [&](int iteration) { return renumbered(iteration, first, count); });
  // An event between iterations cannot come before iteration 0.
  std::erase_if(scenario.events, [](const Event& event) {
    return type_of(event).scope == EventType::Scope::iteration && event.where.iteration == 0;
  });
}

/// An event that is not on gradients has a fixed place in the list, and may occur only once.
void replace_event(Scenario& scenario, int index, const Event& event) {
  if (type_of(event).scope == EventType::Scope::gradient) {
    scenario.events[index] = event;
  } else {
    scenario.events.erase(scenario.events.begin() + index);
    add_event(scenario, event);
  }
}

void remove_parameter(Scenario& scenario, int removed) {
  Model& model = scenario.model;
  model.parameters.erase(model.parameters.begin() + removed);
  std::erase(model.ready_order, removed);
  for (int& id : model.ready_order) {
    id -= id > removed ? 1 : 0;
  }
  move_events(scenario, &GradientKey::parameter,
              [&](int id) { return renumbered(id, removed, 1); });
  cut_trace(scenario, &GradientKey::parameter, removed, 1);
}

class Shrinker {
 public:
  Shrinker(const Case& original, ScenarioOverrides overrides)
      : original_(original), now_(original.scenario), overrides_(std::move(overrides)) {
    // A trace brings its model and its ranks, and they shrink with it.
    if (overrides_.trace) {
      overrides_.model.reset();
      overrides_.ranks.reset();
    }
  }

  std::vector<Case> all() && {
    fewer();
    fewer_events();
    plainer();
    smaller_shapes();
    return std::move(cases_);
  }

 private:
  /// Offers the case that `edit` makes of the original, if that is valid.
  template <typename Edit>
  void offer_if(bool simpler, Edit edit) {
    if (!simpler) {
      return;
    }
    Case candidate = original_;
    edit(candidate.scenario);
    overrides_.trace = candidate.scenario.trace;
    if (overrides_.hold_in(candidate.scenario) && is_valid(candidate.scenario)) {
      cases_.push_back(std::move(candidate));
    }
  }

  template <typename Edit>
  void offer(Edit edit) {
    offer_if(true, edit);
  }

  void fewer() {
    for (const std::int64_t ranks : smaller(now_.ranks, 1)) {
      offer([&](Scenario& scenario) {
        scenario.ranks = static_cast<int>(ranks);
        cut_trace(scenario, &GradientKey::rank, scenario.ranks, kMaxRanks);
        move_events(scenario, &GradientKey::rank,
                    [&](int rank) { return std::optional(rank % scenario.ranks); });
      });
    }
    const bool has_placed_event = std::ranges::any_of(now_.events, [](const Event& event) {
      return type_of(event).scope != EventType::Scope::run;
    });
    for (const std::int64_t iterations : smaller(now_.iterations, 1)) {
      const int kept = static_cast<int>(iterations);
      const int cut = now_.iterations - kept;
      offer([&](Scenario& scenario) { remove_iterations(scenario, kept, cut); });
      offer_if(has_placed_event || now_.trace,
               [&](Scenario& scenario) { remove_iterations(scenario, 0, cut); });
    }
    if (overrides_.model && !overrides_.takes_parts) {
      return;
    }
    // A whole model has too many parameters to remove one by one, so remove ranges.
    const auto count = static_cast<int>(now_.model.parameters.size());
    for (int length = count / 2; count > kFewParameters && length > 1; length /= 2) {
      for (int first = 0; first + length <= count; first += length) {
        offer([&](Scenario& scenario) {
          for (int left = length; left > 0; --left) {
            remove_parameter(scenario, first);
          }
        });
      }
    }
    for (int id = 0; id < count; ++id) {
      offer([&](Scenario& scenario) { remove_parameter(scenario, id); });
    }
  }

  void fewer_events() {
    for (int i = 0; i < std::ssize(now_.events); ++i) {
      offer([&](Scenario& scenario) { scenario.events.erase(scenario.events.begin() + i); });
      const auto shrink = type_of(now_.events[i]).simpler;
      for (const Event& event : shrink == nullptr ? std::vector<Event>() : shrink(now_.events[i])) {
        offer([&](Scenario& scenario) { replace_event(scenario, i, event); });
      }
    }
    offer_if(now_.steady, [](Scenario& scenario) { scenario.steady = false; });
    offer_if(now_.schedule != Schedule::ordered,
             [](Scenario& scenario) { scenario.schedule = Schedule::ordered; });
    offer_if(now_.workers != 2, [](Scenario& scenario) { scenario.workers = 2; });
    offer_if(now_.pattern != Pattern::normal,
             [](Scenario& scenario) { scenario.pattern = Pattern::normal; });
  }

  void plainer() {
    const DdpSettings& ddp = now_.ddp;
    offer_if(ddp.static_graph, [](Scenario& scenario) { scenario.ddp.static_graph = false; });
    offer_if(ddp.find_unused_parameters,
             [](Scenario& scenario) { scenario.ddp.find_unused_parameters = false; });
    offer_if(ddp.version != DdpVersion::v2,
             [](Scenario& scenario) { scenario.ddp.version = DdpVersion::v2; });
    offer_if(ddp.first_bucket_mb.has_value(),
             [](Scenario& scenario) { scenario.ddp.first_bucket_mb.reset(); });
    offer_if(ddp.bucket_cap_mb.has_value(),
             [](Scenario& scenario) { scenario.ddp.bucket_cap_mb.reset(); });
    // With a bucket for each parameter, the layout survives the shrinking of shapes.
    offer_if(ddp.bucket_cap_mb > 0, [](Scenario& scenario) { scenario.ddp.bucket_cap_mb = 0; });
    offer_if(ddp.first_bucket_mb > 0, [](Scenario& scenario) { scenario.ddp.first_bucket_mb = 0; });

    offer_if(now_.seed > 0, [](Scenario& scenario) { scenario.seed = 0; });
    const Model sequential = Model::sequential(now_.model.parameters);
    offer_if(now_.model != sequential, [&](Scenario& scenario) { scenario.model = sequential; });
    const auto is_float32 = [](const Parameter& parameter) {
      return parameter.dtype == DType::float32;
    };
    offer_if(!std::ranges::all_of(now_.model.parameters, is_float32), [](Scenario& scenario) {
      for (Parameter& parameter : scenario.model.parameters) {
        parameter.dtype = DType::float32;
      }
    });
    for (const auto& [name, value] : original_.options) {
      cases_.emplace_back(original_).options.erase(name);
    }
  }

  void smaller_shapes() {
    for (std::size_t id = 0; !overrides_.model && id < now_.model.parameters.size(); ++id) {
      const Shape& shape = now_.model.parameters[id].shape;
      const auto offer_shape = [&](const Shape& simpler) {
        offer([&](Scenario& scenario) {
          scenario.model.parameters[id].shape = simpler;
          cut_trace(scenario, [](const GradientKey& key) { return key; });
        });
      };
      if (shape.size() > 1) {
        Shape flatter(shape.begin(), shape.end() - 1);
        flatter.back() *= shape.back();
        offer_shape(flatter);
      }
      for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        for (const std::int64_t length : smaller(shape[axis], 1)) {
          Shape shorter = shape;
          shorter[axis] = length;
          offer_shape(shorter);
        }
      }
    }
  }

  const Case& original_;
  const Scenario& now_;
  ScenarioOverrides overrides_;
  std::vector<Case> cases_;
};

}  // namespace

std::vector<Case> simpler_cases(const Case& original, const ScenarioOverrides& overrides) {
  return Shrinker(original, overrides).all();
}

}  // namespace gradrig
