#pragma once

#include <map>

#include "properties/property.hpp"

namespace gradrig {

/// Euclidean norms over the model, after one step. A rank's own residual can drift while the mean
/// stays bounded.
struct ResidualNorms {
  double mean = 0;
  double largest_of_a_rank = 0;
};

using ResidualHistory = std::map<int, ResidualNorms>;  ///< By iteration.

/// Returns false, and adds nothing, if the step shows no residuals.
bool add_residual_norms(ResidualHistory& history, const Step& step);

/// Residual that is lost in ways that no hook can prevent, so no property fails for it. Each figure
/// is a Euclidean norm over the model.
struct ResidualFigures {
  ResidualHistory history;  ///< Empty if the hook kept no residuals.
  /// Results that DDP threw away because no rank had used their parameter.
  double discarded = 0;
  /// The mean residual at the latest overflow. A loss scaler then changes the scale, and the
  /// residual stays in the old one.
  double in_old_loss_scale = 0;

  void add(const Scenario& scenario, const Transition& transition);
};

}  // namespace gradrig
