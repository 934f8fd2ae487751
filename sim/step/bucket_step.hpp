#pragma once

#include <gradrig/contract.hpp>
#include <gradrig/hook.hpp>
#include <memory>

#include "sim/collectives/collective.hpp"
#include "sim/scenario/layouts.hpp"
#include "sim/step/fault.hpp"

// What a run did, one iteration at a time. Every tensor here is on the host.

namespace gradrig {

struct BucketRecord {
  Tensor input;
  Tensor result;
  ByName<Tensor> evidence;
  std::vector<Usage> usage;
};

/// A tensor entering a rank's state.
struct StateRecord {
  std::string name;
  DType dtype;
  int bucket;
};

/// What one rank carries into the next iteration.
struct RankState : Snapshot {
  /// Views of its tensors by parameter id, as the contract locates them. Absent means zero.
  std::map<int, Tensor> residuals;
  std::map<int, Tensor> momenta;
  /// The owner's residual, times the ranks and with zeros round it, so that it adds to `residuals`.
  std::map<int, Tensor> owned;
};

struct RankRecord {
  std::vector<BucketRecord> buckets;
  std::vector<StateRecord> stored;
  Snapshot loaded;  ///< After a resume: the state once the new hook is built.
  RankState state;
};

struct Step {
  int iteration = 0;
  bool resumed = false;
  std::shared_ptr<const Layout> layout;
  std::vector<Guarantees> guarantees;  ///< One per bucket.
  std::vector<RankRecord> ranks;
  std::vector<Call> collectives;
  Statistics statistics;  ///< Rank 0's totals so far.
  std::vector<std::string> log;
  /// Stands in for the largest value of a state that is out of sight. Infinite if it is in doubt.
  double hidden_state = 0;
  double hook_seconds = 0;
  /// With a fault there are no results and no memory, and the run is over.
  std::optional<Fault> fault;
};

/// What a contract compresses as one piece: each slot, or one slot that covers the bucket.
std::vector<Slot> units_of(const BucketLayout& bucket, const Guarantees& guarantees);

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
  /// A unit's gradient as it reaches the hook, behind any casts.
  [[nodiscard]] std::vector<double> gradient(int rank, const Slot& unit) const;
  [[nodiscard]] std::vector<double> residual(const RankState& state, const Slot& unit) const;
  /// Their sum, with the residual from before. It knows no ledger.
  [[nodiscard]] std::vector<double> owed(int rank, const Slot& unit) const;

  /// What a ledger's clipping multiplies the gradient by.
  [[nodiscard]] double clip_factor(int rank, const Slot& slot) const;

  /// Whether every rank's result has the bucket's length, so that its values can be judged.
  [[nodiscard]] bool well_formed() const;
  /// Whether some input is not finite, or is too large for the promised headroom.
  [[nodiscard]] bool may_overflow(const Slot& slot) const;
  /// The same for any slot, since a compressor may mix them.
  [[nodiscard]] bool may_overflow() const;
  /// The same, but a residual that is not finite is no excuse.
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
