// Finds a parameter's residual in the state of a job's hook, and balances it:
//
//     new residual = old residual + mean gradient − result
#pragma once

#include "properties/job/watched_step.hpp"
#include "properties/state/found_state.hpp"

namespace gradrig::job {

/// The hook's state after one step.
struct ScaledState {
  FoundState found;
  double loss_scale = 1;
};

/// Where a residual lies, and in which units.
struct ResidualPlace {
  std::string name;
  std::int64_t offset = 0;
  bool has_loss_scale = false;
  double factor = 1;  ///< Hooks store either sign, and may divide by the number of ranks first.
  /// Other tensors that were equal to it when it was found, as DGC's momentum is at first.
  std::vector<std::string> twins{};
};

struct Balance {
  /// new − old − (mean − result), in the units of the loss.
  std::vector<double> defect;
  double bound;       ///< The largest defect norm that rounding explains.
  double share;       ///< The share of the old residual in the new one, by least squares.
  double rest;        ///< The defect's norm if that share is intended.
  bool is_of_bucket;  ///< Whether the old residual's tensor held other parameters too.

  [[nodiscard]] bool holds() const;
  [[nodiscard]] bool holds_with_share() const { return rest <= bound; }
};

/// One parameter between two steps.
class ResidualStep {
 public:
  ResidualStep(const ParameterMeans& parameter, const ScaledState& before, const ScaledState& now);

  struct Found {
    ResidualPlace place;
    double gain;  ///< The result divided by what the residual implies was sent.
  };
  [[nodiscard]] std::optional<Found> find(int ranks) const;

  /// Follows the residual, as through a rebuild of the buckets. Empty if it is not there.
  std::optional<Balance> balance(ResidualPlace& place) const;
  /// Whether a momentum or a second residual accounts for the defect.
  [[nodiscard]] bool is_explained(const ResidualPlace& place, const Balance& balance) const;

 private:
  [[nodiscard]] Balance balance_of(const ResidualPlace& units, const FoundView& view,
                                   const FoundView* old, double gain = 1,
                                   std::size_t stride = 1) const;

  const ParameterMeans& parameter_;
  const ScaledState& before_;
  const ScaledState& now_;
  std::vector<FoundView> old_views_;
  std::vector<FoundView> views_;
};

}  // namespace gradrig::job
