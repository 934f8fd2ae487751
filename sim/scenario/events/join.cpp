// A rank runs out of data. Under DDP's join it goes on calling the hook, with buckets of zeros.
#include <fmt/format.h>

#include <set>

#include "sim/scenario/event_type.hpp"

namespace gradrig {
namespace {

void generate_join(Rng& rng, Scenario& scenario, int /*first_compressed*/) {
  if (!scenario.trace && !scenario.steady && !scenario.ddp.static_graph && scenario.ranks > 1 &&
      scenario.iterations > 1 && !scenario.has("resume") && rng.percent(10)) {
    add_event(
        scenario,
        {"join", {rng.between(1, scenario.iterations - 1), rng.below(scenario.ranks), kEvery}});
  }
}

void validate_joins(const Scenario& scenario) {
  std::set<int> joined;
  for (const Event& event : scenario.events) {
    const GradientKey& where = event.where;
    if (event.kind != "join") {
      continue;
    }
    if (where.iteration < 1 || where.rank == kEvery || where.parameter != kEvery) {
      throw InputError("--join-at needs an iteration from 1 on and one rank, such as 2/0");
    }
    if (std::ranges::any_of(scenario.events, [&](const Event& other) {
          return other.kind == "resume" && other.where.iteration >= where.iteration;
        })) {
      throw InputError("a job cannot resume once a rank has joined; put --resume-at earlier");
    }
    joined.insert(where.rank);
  }
  if (std::ssize(joined) == scenario.ranks) {
    throw InputError("--join-at names every rank, but one must go on");
  }
}

}  // namespace

void register_join(std::vector<EventType>& all) {
  all.push_back(
      {.name = "join",
       .scope = EventType::Scope::rank,
       .position = 50,
       .help = "From this iteration on, the rank has no data, as under DDP's join",
       .coverage_name = "join",
       .generate = generate_join,
       .simpler = one_iteration_earlier<1>,
       .apply = [](const Scenario& /*scenario*/, const Tensor& gradient) { gradient.fill(0); },
       .validate = validate_joins,
       .describe =
           [](const Event& event) {
             return fmt::format("rank {} has joined from iteration {}", event.where.rank,
                                event.where.iteration);
           },
       .hint = "A rank that has joined runs the hook on zeros, with no forward or backward pass. "
               "Advance counters and shared draws in the hook, and read gradients from the bucket.",
       .lasts = true});
}

}  // namespace gradrig
