#pragma once

#include "properties/values/law_run.hpp"

namespace gradrig {

/// result = factor × (gradient + rest), where the rest has the relative size `error`.
struct Multiple {
  double factor;
  double error;

  /// Rounding that always goes one way shrinks a result by under twice its error.
  [[nodiscard]] double bound(double rounding) const { return (3 * error) + rounding; }
  [[nodiscard]] bool is_one(double rounding) const {
    return std::abs(factor - 1) <= bound(rounding);
  }
};

/// Empty unless the result is nearly exact up to a factor.
std::optional<Multiple> multiple_of(std::span<const double> result,
                                    std::span<const double> gradient);

/// Requires a factor of 1 of a subject that is nearly exact up to a factor. Continues the run that
/// is being checked. In a steady job it also tries small gradients, and ranks of unequal sizes.
void check_multiples(const RunContext& context, Tally& tally);

/// Finds a single step, such as a periodic one, whose result is a different multiple of the mean
/// than in the steps around it. The gradients must be new at each step, and similar in size.
Checker begin_odd_steps();

}  // namespace gradrig
