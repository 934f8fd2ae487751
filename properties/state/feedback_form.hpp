#pragma once

#include "properties/property.hpp"

namespace gradrig {

/// How a black box keeps what it has not sent. In the mean over the ranks,
///
///     result + scale × (new residual − old residual) = gradient × g + momentum × old momentum
struct FeedbackForm {
  double gradient = 1;
  double momentum = 0;
  double scale = 1;
  /// As in EF21, each rank keeps an estimate of its gradient, and the result is their mean.
  bool estimates = false;

  [[nodiscard]] bool is_plain() const { return momentum == 0 && !estimates; }
};

/// Fits the form on a short extra run, with the dtype and ranks of `like`. Returns the plain form
/// if no known form fits.
FeedbackForm feedback_form(const Subject& subject, const Scenario& like);

}  // namespace gradrig
