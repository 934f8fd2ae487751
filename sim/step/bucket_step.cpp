#include "sim/step/bucket_step.hpp"

#include <algorithm>
#include <cmath>
#include <functional>

#include "sim/base/dtypes.hpp"
#include "sim/base/vectors.hpp"
#include "sim/scenario/layouts.hpp"

namespace gradrig {

std::vector<Slot> units_of(const BucketLayout& bucket, const Guarantees& guarantees) {
  return guarantees.one_unit ? std::vector{whole_of(bucket)} : bucket.slots;
}

std::vector<double> BucketStep::gradient(int rank, const Slot& unit) const {
  std::vector<double> values = input(rank, unit).values();
  for (const DType dtype : guarantees().casts) {
    round_to(dtype, values);
  }
  return values;
}

std::vector<double> BucketStep::residual(const RankState& state, const Slot& unit) const {
  std::vector<double> values(unit.size);
  for (const Slot& slot : guarantees().one_unit ? std::span(layout().slots) : std::span(&unit, 1)) {
    const std::span part = std::span(values).subspan(slot.offset - unit.offset, slot.size);
    if (const auto found = state.residuals.find(slot.id); found != state.residuals.end()) {
      found->second.read(0, part);
    }
    if (const auto found = state.owned.find(slot.id); found != state.owned.end()) {
      add_share(part, found->second.values(), 1);
    }
  }
  return values;
}

double BucketStep::clip_factor(int rank, const Slot& slot) const {
  const double limit = guarantees().ledger.value_or(MomentumRule{}).clip;
  if (std::isinf(limit)) {
    return 1;
  }
  const auto [entry, is_new] = clip_factors_.try_emplace({rank, slot.id});
  if (is_new) {
    // Rounded as a hook would: it may be subnormal, where no relative bound holds.
    double length = norm(gradient(rank, slot));
    round_to(guarantees().wire, {&length, 1});
    entry->second = std::min(1.0, limit / length);
    round_to(guarantees().wire, {&entry->second, 1});
  }
  return entry->second;
}

std::vector<double> BucketStep::owed(int rank, const Slot& unit) const {
  std::vector<double> values = gradient(rank, unit);
  std::ranges::transform(values, residual(before(rank), unit), values.begin(), std::plus{});
  return values;
}

bool BucketStep::well_formed() const {
  return std::ranges::all_of(step_.ranks, [&](const RankRecord& rank) {
    return rank.buckets[index_].result.size() == layout().size;
  });
}

bool BucketStep::out_of_range(const Slot& slot, bool counts_poison) const {
  double largest = std::min(traits(layout().dtype).largest, traits(guarantees().wire).largest);
  for (const DType dtype : guarantees().casts) {
    largest = std::min(largest, traits(dtype).largest);
  }
  for (int rank = 0; rank < ranks(); ++rank) {
    double kept = 0;
    for (const auto* views :
         {&before(rank).residuals, &before(rank).momenta, &before(rank).owned}) {
      const auto found = views->find(slot.id);
      kept += found == views->end() ? 0 : found->second.peak();
    }
    const double peak = input(rank, slot).peak() + (std::isinf(kept) && !counts_poison ? 0 : kept);
    if (peak > largest / guarantees().headroom || std::isinf(guarantees().headroom)) {
      return true;
    }
  }
  return false;
}

bool BucketStep::may_overflow(const Slot& slot) const { return out_of_range(slot, true); }

bool BucketStep::may_overflow() const {
  if (!may_overflow_) {
    may_overflow_ =
        std::ranges::any_of(layout().slots, [&](const Slot& slot) { return may_overflow(slot); });
  }
  return *may_overflow_;
}

bool BucketStep::may_overflow_if_healthy() const {
  return may_overflow() && std::ranges::any_of(layout().slots, [&](const Slot& slot) {
           return out_of_range(slot, false);
         });
}

}  // namespace gradrig
