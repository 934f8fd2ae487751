// A rank's backward pass leaves a parameter out.
#include <fmt/format.h>

#include <set>

#include "sim/scenario/event_type.hpp"

namespace gradrig {
namespace {

void generate_unused(Rng& rng, Scenario& scenario, int /*first_compressed*/) {
  const bool allowed = scenario.ddp.static_graph || scenario.ddp.find_unused_parameters;
  if (scenario.trace || !allowed || !rng.percent(70)) {
    return;
  }
  for (int times = rng.between(1, 3); times > 0; --times) {
    const int iteration = scenario.ddp.static_graph ? kEvery : rng.below(scenario.iterations);
    const int rank = rng.percent(40) ? kEvery : rng.below(scenario.ranks);
    add_event(scenario, {"unused", {iteration, rank, rng.below(scenario.model.parameters.size())}});
  }
}

void validate_use(const Scenario& scenario, const GradientKey& key) {
  const auto fail = [&](std::string_view advice) {
    throw InputError(fmt::format("rank {} has {} gradient for {} in iteration {}, {}", key.rank,
                                 scenario.uses(key) ? "a" : "no",
                                 quote(scenario.model.parameters[key.parameter].name),
                                 key.iteration, advice));
  };
  if (scenario.ddp.static_graph) {
    if (scenario.uses(key) != scenario.uses({0, key.rank, key.parameter})) {
      fail(
          "unlike in iteration 0; such a graph is not static, so use --find-unused-parameters in "
          "place of --static-graph");
    }
  } else if (!scenario.ddp.find_unused_parameters && !scenario.uses(key)) {
    fail("which DDP allows only with --find-unused-parameters");
  }
}

/// The iterations or ranks below `count` that represent all others: those that events name, and
/// their successors. With `recorded` gradients, any may differ, so all are included.
std::set<int> representative(const Scenario& scenario, int GradientKey::* axis, int count,
                             bool recorded) {
  std::set<int> all{0, 1};
  for (int i = 0; recorded && i < count; ++i) {
    all.insert(all.end(), i);
  }
  for (const Event& event : scenario.events) {
    all.insert({std::max(event.where.*axis, 0), (event.where.*axis) + 1});
  }
  all.erase(all.lower_bound(count), all.end());
  return all;
}

void validate_unused(const Scenario& scenario) {
  const bool may_leave_out = scenario.trace || scenario.has("unused");
  if (!may_leave_out || (scenario.ddp.find_unused_parameters && !scenario.ddp.static_graph)) {
    return;
  }
  const std::set<int> ranks =
      representative(scenario, &GradientKey::rank, scenario.ranks, scenario.trace != nullptr);
  for (const int iteration : representative(scenario, &GradientKey::iteration, scenario.iterations,
                                            scenario.trace && !scenario.steady)) {
    for (const int rank : ranks) {
      for (int id = 0; id < std::ssize(scenario.model.parameters); ++id) {
        validate_use(scenario, {iteration, rank, id});
      }
    }
  }
}

}  // namespace

void register_unused(std::vector<EventType>& all) {
  all.push_back(
      {.name = "unused",
       .scope = EventType::Scope::gradient,
       .position = 30,
       .help = "The parameter is not used",
       .coverage_name = "unused-parameter",
       .generate = generate_unused,
       .simpler = one_iteration_earlier<0>,
       .validate = validate_unused,
       .hint = "A hook gets zeros for an unused parameter, and other code finds its .grad None. "
               "Check what divides by its norm, and that no rank skips a collective for it."});
}

}  // namespace gradrig
