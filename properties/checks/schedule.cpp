#include "properties/judges.hpp"
#include "properties/rerun.hpp"

namespace gradrig {

// The second run is always ordered, so that a user who pins that schedule never meets the other.
Checker begin_schedule(const RunContext& context) {
  Scenario other = context.scenario;
  other.serialised = true;
  ++other.interleaving;
  return Rerun(context, std::move(other),
               context.scenario.schedule == Schedule::ordered
                   ? "the ranks run in another order"
                   : "the buckets run one after another");
}

}  // namespace gradrig
