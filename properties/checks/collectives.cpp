#include "properties/faults.hpp"

namespace gradrig {
namespace {

void check_collectives(const Transition& transition, Tally& tally) {
  const std::optional<Fault>& fault = transition.step.fault;
  if (fault && is_of_collectives(*fault)) {
    report_fault(*fault, tally);
  }
  tally.checked += std::ssize(transition.step.collectives);
}

}  // namespace

void register_collectives(std::vector<Property>& all) {
  all.push_back(
      {.name = "collectives",
       .summary =
           "All ranks make the same collective calls in the same order, and none waits for ever",
       .hint = "A real job would hang or mix up data. Check whether a call, or its size, depends "
               "on the rank's own gradients, and whether two buckets in flight can interleave "
               "their calls.",
       .begin = each_step<check_collectives>,
       .needs = {.collectives = true},
       .position = 50});
}

}  // namespace gradrig
