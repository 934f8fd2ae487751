// DDP runs on a group of the job's last ranks. The first ones, as in another pipeline stage, take
// no part. A C++ hook is given only DDP's group, so nothing changes for it.
#include <fmt/format.h>

#include "sim/scenario/event_type.hpp"

namespace gradrig {
namespace {

void generate_sub_group(Rng& rng, Scenario& scenario, int /*first_compressed*/) {
  add_event(scenario, {.kind = "sub-group", .value = rng.percent(4) ? 1.0 * scenario.ranks : 0});
}

void validate_outside_ranks(const Scenario& scenario) {
  if (const double outside = value_of(scenario, "sub-group"); outside < 0 || outside > kMaxRanks) {
    throw InputError(fmt::format("--sub-group is {:g}, but must be from 0 to the limit of {}",
                                 outside, with_commas(kMaxRanks)));
  }
}

}  // namespace

void register_sub_group(std::vector<EventType>& all) {
  all.push_back(
      {.name = "sub-group",
       .scope = EventType::Scope::run,
       .position = 70,
       .help = "Further ranks of the job, which are outside DDP's process group",
       .coverage_name = "sub-group",
       .generate = generate_sub_group,
       .validate = validate_outside_ranks,
       .describe =
           [](const Event& event) {
             return fmt::format("the job has {} outside DDP's group",
                                counted(static_cast<std::int64_t>(event.value), "rank"));
           },
       .hint = "Give DDP's group to every collective, and to get_rank and get_world_size."});
}

}  // namespace gradrig
