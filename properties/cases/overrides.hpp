#pragma once

#include <optional>
#include <set>

#include "properties/cases/supported_models.hpp"
#include "sim/scenario/scenario.hpp"

namespace gradrig {

/// The parts of a scenario that a user has fixed.
struct ScenarioOverrides {
  std::optional<Model> model{};
  /// Comes with its model and ranks.
  std::shared_ptr<const Trace> trace{};
  std::optional<DType> dtype{};
  std::optional<int> ranks{};
  std::optional<int> iterations{};
  std::optional<DdpVersion> ddp{};
  std::optional<double> bucket_cap_mb{};
  std::optional<double> first_bucket_mb{};
  std::optional<bool> static_graph{};
  std::optional<bool> find_unused_parameters{};
  std::optional<Pattern> pattern{};
  std::optional<bool> steady{};
  std::vector<Event> events{};
  std::optional<Schedule> schedule{};
  std::optional<int> workers{};

  SupportedModels supported{};  ///< It leaves the user's own model and dtype as they are.

  /// Whether a case that is not on the trace may have only a part of the model.
  bool takes_parts = false;
  bool ranks_are_the_traces = false;  ///< The user has not given them too.
  bool any_ddp = true;                ///< From the subject's Capabilities.
  std::set<std::string> skipped_events{};

  /// Without the trace, for the seeded gradients that show what a recording cannot. They keep its
  /// model, and its ranks if it has several.
  [[nodiscard]] ScenarioOverrides seeded() const;
  /// For steady runs on a model and gradients that are not the user's.
  [[nodiscard]] ScenarioOverrides for_laws() const;
  /// Events are added to the scenario's own. All else replaces.
  void apply(Scenario& scenario) const;
  /// A large part of the model gets fewer.
  void limit_ranks(Scenario& scenario) const;
  /// Lets the user's own events happen, and an iteration follow them.
  void make_room(Scenario& scenario) const;
  /// What the overrides alone say of no_sync.
  [[nodiscard]] int no_sync() const;
  [[nodiscard]] bool asks_for(std::string_view event_kind) const;
  [[nodiscard]] bool has_float16() const;
  /// Only what they say of the model. A part of the user's is like `usual`.
  [[nodiscard]] Model model_for(Model usual) const;
  [[nodiscard]] Model whole_model() const { return model_for(model.value_or(Model())); }
  [[nodiscard]] bool hold_in(const Scenario& scenario) const;
};

}  // namespace gradrig
