// A canary is a corrupted copy of what a property has accepted. A property that would also accept
// the copy has shown nothing.
#pragma once

#include <functional>
#include <gradrig/step.hpp>
#include <optional>

namespace gradrig {

enum class Canary : std::uint8_t {
  zeros,
  flipped,
  scaled,
  amplified,
  lost_rank,
  last_element,
  lost_residual,
  one_bit,
  result_dtype,
  state_dtype,
  not_finite,
  hidden_overflow,
  scaled_state,
};

/// "a result of zeros"
std::string_view describe(Canary canary);

/// Changes only what is seen of a step. The subject's own tensors stay as they are.
struct Corruption {
  Canary canary;
  double epsilon = 0.5;  ///< `scaled` multiplies by 1 - epsilon.
  bool only_compressed = false;
  /// Whether some step gave it something to corrupt. A run on one rank cannot lose one.
  bool applied = false;

  void operator()(Step& step);
};

/// The smallest epsilon of 2^-1 to 2^-24 that `rejects`, by bisection. `known` is rejected.
double smallest_rejected(double known, const std::function<bool(double)>& rejects);

}  // namespace gradrig
