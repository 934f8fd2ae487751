#include "properties/property.hpp"

namespace gradrig {
namespace {

void check_agreement(const Transition& transition, Tally& tally) {
  for (const BucketStep& bucket : transition.buckets) {
    for (const Slot& slot : bucket.layout().slots) {
      if (transition.step.parameters[slot.id].sharded || bucket.ranks() == 1 || slot.size == 0) {
        continue;
      }
      const Tensor first = bucket.result(0, slot);
      for (int rank = 1; rank < bucket.ranks(); ++rank) {
        const Tensor own = bucket.result(rank, slot);
        if (identical(first, own)) {
          continue;
        }
        std::int64_t element = 0;
        while (element < slot.size && identical(first.slice(element, 1), own.slice(element, 1))) {
          ++element;
        }
        if (element == slot.size) {
          throw Violation({"dtype-differs", "the result's dtype differs from rank 0's"},
                          {rank, slot.name});
        }
        throw Violation({"ranks-differ", "the result differs from rank 0's"},
                        {rank, slot.name, element},
                        Miss{first.values()[element], own.values()[element], 0});
      }
      ++tally.checked;
    }
  }
}

}  // namespace

void register_agreement(std::vector<Property>& all) {
  all.push_back({.name = "agreement",
                 .summary = "All ranks get the same result, bit for bit",
                 .hint =
                     "The replicas will drift apart. Build the result only from what every rank "
                     "received, and never from values or random numbers that only this rank has.",
                 .begin = each_step<check_agreement>,
                 .canaries = {Canary::one_bit},
                 .position = 30});
}

}  // namespace gradrig
