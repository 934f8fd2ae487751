// What a run did in one iteration. Every tensor here is on the host.
#pragma once

#include <gradrig/collective.hpp>
#include <gradrig/contract.hpp>
#include <gradrig/fault.hpp>
#include <gradrig/hook.hpp>
#include <gradrig/scenario.hpp>
#include <memory>

namespace gradrig {

/// One parameter's gradients and results.
struct ParameterStep : Parameter {
  std::vector<Tensor> gradients{};  ///< By rank. Zeros if the rank did not use the parameter.
  std::vector<Tensor> results{};    ///< By rank.
  /// Whether each rank has only its shard of the result. The shards follow in rank order.
  bool sharded = false;
};

struct BucketRecord {
  Tensor input;
  Tensor result;
  ByName<Tensor> evidence{};
  std::vector<Usage> usage{};
  /// An optimiser's weights after the step. Its result is their change, averaged over the ranks.
  std::optional<Tensor> weights{};
  double resolution = 0;  ///< How far rounding against the weights may have moved the result.
};

/// Records that a tensor was stored in a rank's state.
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
  /// The residual of the rank's own segment, times the number of ranks and padded with zeros, so
  /// that it can be added to `residuals`.
  std::map<int, Tensor> owned;
};

struct RankRecord {
  std::vector<BucketRecord> buckets;
  std::vector<StateRecord> stored;
  Snapshot loaded;  ///< After a resume: the state once the new hook is built.
  RankState state;
  Snapshot found;  ///< Tensors found by inspecting a black box. Their purpose is unknown.
};

/// A subject fills in either `parameters`, or `layout` and the ranks' buckets. gradrig derives the
/// other, so a property can use both.
struct Step {
  int iteration = 0;
  bool resumed = false;
  std::vector<ParameterStep> parameters;  ///< By id.
  /// With a fault there are no results and no state, and the run is over.
  std::optional<Fault> fault;

  // Details that some subjects report.
  std::shared_ptr<const Layout> layout;
  bool rebuilt = false;  ///< Whether DDP made its buckets anew, even if they came out the same.
  std::vector<RankRecord> ranks;
  std::vector<Call> collectives;
  Statistics statistics;  ///< Rank 0's totals so far.
  std::vector<std::string> log;
  std::vector<std::string> notes;  ///< Shown in the search's report, without duplicates.
  double hook_seconds = 0;

  // gradrig fills in the fields below.
  std::vector<Guarantees> guarantees;  ///< One for each bucket.
  /// An estimate of the largest value in state that cannot be observed. Infinite after an overflow.
  double hidden_state = 0;

  /// What the emulator found in the step's kernels. Most of these do not end the run.
  std::vector<Fault> kernel_findings;
  double loss_scale_change = 1;  ///< This iteration's loss scale divided by the previous one's.
  /// Global random generators that differed between the ranks after set-up, and are now the same.
  std::vector<std::string> reseeded;
};

}  // namespace gradrig
