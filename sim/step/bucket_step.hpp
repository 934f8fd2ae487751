#pragma once

#include <gradrig/step.hpp>

#include "sim/scenario/layouts.hpp"

namespace gradrig {

/// The units that a contract compresses: each slot, or one slot that covers the bucket.
std::vector<Slot> units_of(const BucketLayout& bucket, const Guarantees& guarantees);

/// Whether it is an optimiser's step, and finished.
inline bool has_weights(const Step& step) {
  return !step.fault && !step.ranks.front().buckets.empty() &&
         step.ranks.front().buckets.front().weights;
}

/// One bucket's part of a step that finished, with the ranks' memory from before that step.
class BucketStep {
 public:
  BucketStep(const std::vector<RankState>& before, const Step& step, int index)
      : before_(before), step_(step), index_(index) {}

  [[nodiscard]] int ranks() const { return static_cast<int>(step_.ranks.size()); }
  [[nodiscard]] const BucketLayout& layout() const { return (*step_.layout)[index_]; }
  [[nodiscard]] const Guarantees& guarantees() const { return step_.guarantees[index_]; }
  [[nodiscard]] const BucketRecord& record(int rank) const {
    return step_.ranks[rank].buckets[index_];
  }
  [[nodiscard]] const RankState& before(int rank) const { return before_[rank]; }
  [[nodiscard]] const RankState& after(int rank) const { return step_.ranks[rank].state; }

  [[nodiscard]] Tensor input(int rank, const Slot& slot) const {
    return record(rank).input.slice(slot.offset, slot.size);
  }
  [[nodiscard]] Tensor result(int rank, const Slot& slot) const {
    return record(rank).result.slice(slot.offset, slot.size);
  }

  [[nodiscard]] std::vector<Slot> units() const { return units_of(layout(), guarantees()); }
  /// A unit's gradient as it reaches the hook, after any casts.
  [[nodiscard]] std::vector<double> gradient(int rank, const Slot& unit) const;
  [[nodiscard]] std::vector<double> residual(const RankState& state, const Slot& unit) const;
  /// The gradient plus the old residual, ignoring any momentum rule.
  [[nodiscard]] std::vector<double> owed(int rank, const Slot& unit) const;

  /// What a momentum rule's clipping multiplies the gradient by.
  [[nodiscard]] double clip_factor(int rank, const Slot& slot) const;

  /// Whether every rank's result has the bucket's length, so that its values can be checked.
  [[nodiscard]] bool well_formed() const;
  /// Whether some input is not finite, or is too large for the guaranteed headroom.
  [[nodiscard]] bool may_overflow(const Slot& slot) const;
  /// Whether any slot may overflow, since a compressor may mix them.
  [[nodiscard]] bool may_overflow() const;
  /// Like may_overflow(), but a residual that is already inf or NaN does not count.
  [[nodiscard]] bool may_overflow_if_healthy() const;

 private:
  [[nodiscard]] bool out_of_range(const Slot& slot, bool counts_poison) const;

  const std::vector<RankState>& before_;
  const Step& step_;
  int index_;
  mutable std::optional<bool> may_overflow_;
  mutable std::map<std::pair<int, int>, double> clip_factors_;
};

}  // namespace gradrig
