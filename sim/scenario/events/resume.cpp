// Before an iteration, the hooks are saved and loaded into a fresh DDP.
#include "sim/scenario/event_type.hpp"

namespace gradrig {
namespace {

void generate_resumes(Rng& rng, Scenario& scenario, int /*first_compressed*/) {
  for (int times = rng.percent(scenario.steady ? 10 : 25) ? rng.one_of({1, 1, 1, 2}) : 0;
       times > 0 && scenario.iterations > 1; --times) {
    add_event(scenario, resume_event(rng.between(1, scenario.iterations - 1)));
  }
}

}  // namespace

void register_resume(std::vector<EventType>& all) {
  all.push_back(
      {.name = "resume",
       .scope = EventType::Scope::iteration,
       .position = 10,
       .help = "Before this iteration, save and load into a fresh DDP",
       .coverage_name = "resume",
       .generate = generate_resumes,
       .simpler = one_iteration_earlier<1>,
       .describe =
           [](const Event& event) {
             return "resume before iteration " + std::to_string(event.where.iteration);
           },
       .hint = "Some state is not saved, is loaded on the wrong rank, or is kept by bucket."});
}

}  // namespace gradrig
