#pragma once

#include <gradrig/random.hpp>
#include <map>
#include <memory>
#include <vector>

#include "compressors/powersgd/plan.hpp"

namespace gradrig {

/// One compressed step of one bucket: its plan, and the state that the plan names.
struct PowerSgdRound {
  /// A unit's tensors in the state. Without error feedback, its residual is empty.
  struct Kept {
    Tensor q;
    Tensor residual;
  };

  std::shared_ptr<const Plan> plan;
  DType residual_dtype;
  std::uint32_t seed;
  std::int64_t iteration;
  std::vector<Kept> kept{};  ///< For each of the plan's units.

  [[nodiscard]] const Kept& kept_for(const Unit& unit) const {
    return kept[&unit - plan->units.data()];
  }
};

/// PowerSGD's bookkeeping, which is the same on every back end: the iteration counter, the
/// statistics, and the creation of state. It does no arithmetic on gradients.
class PowerSgdState {
 public:
  PowerSgdState(const HookSetup& setup, Grouping grouping);

  [[nodiscard]] const PowerSgdOptions& options() const { return options_; }

  /// Call once per bucket, in order. Empty during warm-up.
  std::optional<PowerSgdRound> begin(Bucket& bucket);
  /// The bucket's values, padded with zeros to `size`. Copies them only if padding is needed.
  Tensor padded(Bucket& bucket, std::int64_t size) const;

 private:
  void provide_qs(const PowerSgdRound& round, Bucket& bucket);
  Tensor provide_residual(const Unit& unit, DType dtype, int bucket);

  HookSetup setup_;
  PowerSgdOptions options_;
  Grouping grouping_;
  TorchSeeds seeds_;
  std::map<int, Tensor> joined_residuals_;  ///< By bucket, for a unit of several parts.
};

}  // namespace gradrig
