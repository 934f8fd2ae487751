// What one step sent, and how near its result is to the mean gradient.
#pragma once

#include <gradrig/step.hpp>
#include <optional>
#include <vector>

namespace gradrig {

struct StepMeasures {
  double bytes = 0;   ///< Bytes that a rank passes to collectives, over the gradients' bytes.
  double wire = 0;    ///< Bytes that a rank sends in ring algorithms, over a plain all-reduce's.
  double error = 0;   ///< The result's relative error against the mean gradient, in norm.
  double cosine = 0;  ///< Between the result and the mean gradient.
  double gain = 0;    ///< The result's length along the mean gradient, over the gradient's.
  int collectives = 0;
  int empty_collectives = 0;
  bool compressed = false;
};

StepMeasures measure_step(const Step& step);

std::vector<double> mean_gradient(const ParameterStep& parameter);
/// The result less the mean gradient.
std::vector<double> error_in(const ParameterStep& parameter);
/// Empty if either is zero or not finite.
std::optional<double> cosine_of(const std::vector<double>& a, const std::vector<double>& b);

}  // namespace gradrig
