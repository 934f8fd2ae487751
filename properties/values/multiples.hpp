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

/// Holds a subject that is nearly exact, up to a factor, to the factor 1. It goes on from the run
/// that is checked. In a steady job it also tries small gradients, and ranks of unequal sizes.
void check_multiples(const RunContext& context, Tally& tally);

/// Finds a single step, such as a periodic one, whose result is another multiple of the mean than
/// in the steps round it. The gradients must be new at each step, and alike in size.
Checker begin_odd_steps();

}  // namespace gradrig
