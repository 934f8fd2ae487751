#pragma once

#include <functional>
#include <gradrig/layout.hpp>
#include <gradrig/options.hpp>
#include <limits>
#include <optional>
#include <span>

namespace gradrig {

struct Comparison;  // In <gradrig/comparison.hpp>.

/// The input of a Contract: one bucket in one iteration.
struct BucketInfo {
  const Options& options;
  const BucketLayout& bucket;
  DType dtype;  ///< The dtype that reaches the hook. A casting wrapper changes it.
  int iteration;
  int ranks;
  DdpVersion ddp;
};

/// Where in a rank's state one parameter's residual lies. Until that tensor exists it is zero.
struct ResidualPlace {
  std::string tensor;
  std::int64_t offset = 0;
  /// With a momentum rule: the tensor of the parameter's momentum.
  std::string momentum{};
  /// If the mean is encoded a second time: the tensor that holds that encoding's residual. It
  /// covers the rank's own segment, which starts at rank * `segment`.
  std::string owned{};
  std::int64_t segment = 0;
};

/// The update rule of a hook that applies momentum before error feedback. Each `Weights` is a
/// linear combination of a rank's clipped gradient and its old momentum.
struct MomentumRule {
  struct Weights {
    double gradient = 1;
    double momentum = 0;
  };
  Weights owed;  ///< The value that replaces the gradient in the conservation check.
  Weights kept;  ///< The new momentum. For a lossless slot it holds in the mean over the ranks.
  /// Whether the momentum is instead zero where the residual was sent.
  bool masked = false;
  /// The largest norm of a parameter's gradient.
  double clip = std::numeric_limits<double>::infinity();
};

/// How far error feedback may fall behind steady gradients, in one unit.
struct ResidualBound {
  /// The mean residual's norm stays within this many times the mean norm of the ranks' gradients.
  double steps = 0;
  /// Values up to this magnitude may never be sent.
  double floor = 0;
  /// Nothing is guaranteed for a mean gradient of which only some elements are zero.
  bool dense_only = false;

  /// The steps after which a unit that is never sent would be far past the bound.
  [[nodiscard]] double horizon() const { return (2 * steps) + 2; }
};

/// The distribution of one element after random compression.
struct Distribution {
  double mean = 0;
  double variance = 0;  ///< NaN if it is not declared.
  /// The greatest outcome minus the least. If NaN, it is estimated from the results.
  double spread = 0;
  double bias = 0;  ///< How far the expectation may be from `mean`.
};

/// What a compressor guarantees about one bucket in one iteration. Properties know nothing else of
/// it.
struct Guarantees {
  /// The dtypes that the bucket is cast to on its way in, in order. The result is cast back.
  std::vector<DType> casts{};
  /// Whether the result may overflow as it is cast back, where the hook cannot see it.
  bool overflows_unseen = false;
  /// The dtype of the arithmetic, of all numbers that travel, and of state that `state_dtypes` does
  /// not name.
  DType wire = DType::float32;
  /// Whether packed bytes may travel too.
  bool packs = false;
  ByName<DType> state_dtypes{};
  /// For each slot: whether its result is the mean of the ranks' gradients plus residuals.
  std::vector<bool> lossless{};
  /// For each slot, with error feedback. Empty without.
  std::vector<ResidualPlace> residuals{};
  std::optional<MomentumRule> ledger{};
  /// If true, new residual = gradient + old residual - result, which absorbs the collective's
  /// rounding. Otherwise the rank subtracts its own decoded message in place of the result.
  bool residual_from_result = false;
  /// Nothing overflows while gradient plus residual, times this, fits every dtype in use.
  double headroom = 1;
  /// Whether the bucket is compressed as one unit. Otherwise each parameter is a unit.
  bool one_unit = false;
  /// Whether it is the ranks' mean that is compressed, as in a linear scheme, and not each rank's
  /// own values.
  bool compresses_mean = false;
  /// Whether a result may depend on the layout by more than the order of sums.
  bool depends_on_layout = false;
  /// Whether the result is only a sign for each element. Zeros then need not give zeros.
  bool direction_only = false;
  /// The most bytes that a rank hands to the collectives.
  std::optional<std::int64_t> payload_bytes{};
  /// The key in `Bucket::evidence` of random draws that must be equal on all ranks and new at every
  /// step.
  std::string shared_draws{};
  /// An upper bound on the norm of a unit's compression error.
  std::function<double(const Slot& unit, std::span<const double> values)> error_bound{};
  /// For stateless random compression: the distribution of each of a unit's compressed values.
  std::function<std::vector<Distribution>(const Slot& unit, std::span<const double> values)>
      distribution{};
  std::function<ResidualBound(const Slot& unit)> backlog{};
  /// Why the bucket travels uncompressed. Empty if it is compressed.
  std::string idle_reason{};
  /// Compares two implementations within a tolerance. If unset, they must be equal.
  std::function<void(Comparison&)> compare{};
  /// Checks a step of the reference against an independent copy of the method's formulas. Both
  /// sides of the Comparison are that step.
  std::function<void(Comparison&)> formula{};
  /// Whether all state is first multiplied by the bucket's `loss_scale_change`.
  bool follows_loss_scale = false;
  /// A custom conservation check, used in place of `residuals` if the state follows another rule.
  std::function<void(Comparison&)> balance{};
  /// Whether an optimiser's ranks may keep different weights indefinitely.
  bool weights_stay_apart = false;

  [[nodiscard]] DType state_dtype(std::string_view name) const {
    const auto found = state_dtypes.find(name);
    return found == state_dtypes.end() ? wire : found->second;
  }
};

/// Throws UnsupportedError for options or a layout that the compressor does not support.
using Contract = std::function<Guarantees(const BucketInfo&)>;

/// A compressor's declaration. Each back end registers its implementation under the same name.
struct Compressor {
  std::string name;
  std::string summary;
  std::vector<Option> options;
  Contract contract;
  /// An optimiser's hook gets each parameter as a bucket, and keeps its weights, which start at
  /// zero, in the state tensor `weights/NAME`. Its result is their decrease divided by the learning
  /// rate.
  bool is_optimizer = false;
};

/// The guarantees of a plain mean, summed in any order. Other contracts may start from these.
Guarantees allreduce_guarantees(const BucketInfo& info);

}  // namespace gradrig
