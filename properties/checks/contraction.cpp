#include <cmath>

#include "properties/property.hpp"
#include "sim/base/vectors.hpp"
#include "sim/step/rounding.hpp"

namespace gradrig {
namespace {

/// The error of a mean is at most the mean of the ranks' errors.
void check_unit(const BucketStep& bucket, const Slot& unit, Tally& tally) {
  const Guarantees& guarantees = bucket.guarantees();
  std::vector<double> mean(unit.size);
  double mean_norm = 0;
  double bound = 0;
  for (int rank = 0; rank < bucket.ranks(); ++rank) {
    const std::vector<double> owed = bucket.owed(rank, unit);
    add_share(mean, owed, bucket.ranks());
    mean_norm += norm(owed) / bucket.ranks();
    bound += guarantees.compresses_mean ? 0 : guarantees.error_bound(unit, owed) / bucket.ranks();
  }
  bound += guarantees.compresses_mean ? guarantees.error_bound(unit, mean) : 0;

  const double slack = norm_rounding(bucket, unit).at(mean_norm + bound);
  if (std::isinf(bound + slack)) {
    ++tally.inconclusive;
    return;
  }
  tally.require_near({"error-too-large",
                      "the result is further from the mean, in norm, than compression may take it"},
                     {.parameter = unit.name}, 0, distance(bucket.result(0, unit).values(), mean),
                     bound + slack);
  ++tally.checked;
}

void check_contraction(const Transition& transition, Tally& tally) {
  for (const BucketStep& bucket : transition.buckets) {
    if (bucket.guarantees().error_bound && !bucket.may_overflow()) {
      for (const Slot& unit : bucket.units()) {
        check_unit(bucket, unit, tally);
      }
    }
  }
}

}  // namespace

void register_contraction(std::vector<Property>& all) {
  all.push_back({.name = "contraction",
                 .summary = "The compression error stays within the declared bound",
                 .hint = "Check which values are chosen, whether a code can wrap round, how "
                         "indices and scales are decoded, and whether a basis is orthonormal.",
                 .begin = each_step<check_contraction>,
                 .canaries = {Canary::amplified},
                 .position = 140});
}

}  // namespace gradrig
