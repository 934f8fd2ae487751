#include "properties/property.hpp"
#include "properties/rerun.hpp"
#include "sim/scenario/bucketing.hpp"

namespace gradrig {
namespace {

// The second run is always ordered, so that a user who asks for the ordered schedule never gets the
// overlapped one.
bool may_race(const Scenario& scenario, bool is_first_case, std::int64_t index) {
  return scenario.schedule == Schedule::overlapped && rebuilt_layout(scenario).size() > 1 &&
         (is_first_case || index % 3 == 0);
}

Checker begin_schedule(const RunContext& context) {
  Scenario other = context.scenario;
  other.serialised = true;
  ++other.interleaving;
  return Rerun(context, std::move(other),
               context.scenario.schedule == Schedule::ordered
                   ? "the ranks run in another order"
                   : "the buckets run one after another");
}

}  // namespace

void register_schedule(std::vector<Property>& all) {
  all.push_back(
      {.name = "schedule",
       .summary = "The result does not depend on the order in which ranks and buckets run",
       .hint =
           "Look for a variable or a buffer that two buckets in flight, or two ranks, both use. "
           "Check that no collective's output is read before it has finished.",
       .begin = begin_schedule,
       .needs = {.buckets = true},
       .runs_again = true,
       .is_worth_another_run = may_race,
       .canaries = {Canary::one_bit},
       .position = 60});
}

}  // namespace gradrig
