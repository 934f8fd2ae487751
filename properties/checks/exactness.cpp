#include "properties/property.hpp"
#include "sim/base/tiles.hpp"
#include "sim/step/rounding.hpp"

namespace gradrig {
namespace {

/// An element may be inf or NaN only if its own unit's inputs are out of range.
void check_mean(const BucketStep& bucket, std::size_t slot_number, Tally& tally) {
  const Slot& slot = bucket.layout().slots[slot_number];
  const Tensor result = bucket.result(0, slot);
  const bool overflowed =
      std::isinf(result.peak()) &&
      (bucket.guarantees().one_unit ? bucket.may_overflow() : bucket.may_overflow(slot));
  const MeanBound bound(bucket, slot_number);
  for_each_tile(slot.size, [&](std::int64_t offset, std::span<double> results) {
    result.read(offset, results);
    Means means(bucket.ranks(), offset, results.size());
    means.add_inputs(bucket, slot);
    for (std::size_t i = 0; i < results.size(); ++i) {
      if (!overflowed || std::isfinite(results[i])) {
        tally.require_near(
            {"not-the-mean", "the result is not the mean, though nothing should be compressed"},
            {.parameter = slot.name, .element = offset + i}, means[i].value, results[i],
            bound.at(means[i]));
      }
    }
  });
}

void check_exactness(const Transition& transition, Tally& tally) {
  for (const BucketStep& bucket : transition.buckets) {
    const std::vector<bool>& lossless = bucket.guarantees().lossless;
    for (std::size_t slot = 0; slot < lossless.size(); ++slot) {
      if (lossless[slot]) {
        check_mean(bucket, slot, tally);
        ++tally.checked;
      }
    }
  }
}

}  // namespace

void register_exactness(std::vector<Property>& all) {
  all.push_back(
      {.name = "exactness",
       .summary =
           "Where nothing is compressed, as in warm-up, the result is the mean of the gradients",
       .hint = "Check that the sum is divided by the number of ranks, that no rank and no last "
               "element is left out, and that compression does not start early.",
       .begin = each_step<check_exactness>,
       .canaries = {Canary::zeros, Canary::flipped, Canary::scaled, Canary::lost_rank,
                    Canary::last_element},
       .position = 40});
}

}  // namespace gradrig
