#include "properties/judges.hpp"
#include "properties/rerun.hpp"

namespace gradrig {

// The second run is always ordered, so that a user who pins that schedule never meets the other.
Judge begin_schedule(const Trial& trial) {
  Scenario other = trial.scenario;
  other.serialised = true;
  ++other.interleaving;
  return Rerun(trial, std::move(other),
               trial.scenario.schedule == Schedule::ordered ? "the ranks run in another order"
                                                            : "the buckets run one after another");
}

}  // namespace gradrig
