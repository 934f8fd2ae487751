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

/// A phrase for reports, such as "a result of zeros".
std::string_view describe(Canary canary);

/// Corrupts only the properties' view of a step. The subject's own tensors are untouched.
struct Corruption {
  Canary canary;
  double epsilon = 0.5;  ///< `scaled` multiplies by 1 - epsilon.
  bool only_compressed = false;
  /// Whether any step could be corrupted. A one-rank run, for example, has no rank to leave out.
  bool applied = false;

  void operator()(Step& step);
};

/// Bisects for the smallest epsilon in 2^-1 to 2^-24 for which `rejects` holds. It holds for
/// `known`.
double smallest_rejected(double known, const std::function<bool(double)>& rejects);

}  // namespace gradrig
