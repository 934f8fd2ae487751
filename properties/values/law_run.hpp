// A law holds for nearly any compressor that stands in for the mean, so it needs no contract. It
// feeds the subject steady gradients of its own, on a model that is large enough for statistics.
#pragma once

#include <optional>

#include "properties/cases/generators.hpp"
#include "properties/property.hpp"
#include "sim/base/vectors.hpp"

namespace gradrig {

/// An optimiser's step in which the ranks do not communicate.
inline bool is_local_step(const Step& step) {
  return has_weights(step) && step.collectives.empty() && step.ranks.size() > 1;
}

/// A cosine between results and gradients that is significant on the plain job. Noise gives about
/// 0.02.
inline constexpr double kTellingCosine = 0.15;

/// By parameter id.
using ModelValues = std::vector<std::vector<double>>;

/// Magnitudes in [1, 2) with random signs: no element is negligible, and none stands out.
ModelValues even_gradients(const Model& model, std::uint64_t seed);

/// Bell-shaped, with variance 1. Each `draw` gives others, and none gives the scenario's own.
ModelValues normal_gradients(const Scenario& scenario, int draw);

ModelValues scaled(ModelValues values, double factor);
/// In norm, over the whole model.
double distance_between(const ModelValues& a, const ModelValues& b);
double dot(const ModelValues& a, const ModelValues& b);
/// The largest magnitude.
double peak(const ModelValues& values);
/// Whether the two are correlated, by seven standard deviations of what random signs would give.
/// Mixing parameters through a shared scale or a rotation does not cause such a correlation.
bool alike(const std::vector<double>& a, const std::vector<double>& b);

/// Thrown where a law's run overflows, or faults with an excuse. Any other fault breaks the law.
struct UnusableRun {};

/// One run in which each rank has the same gradients at every step.
class LawRun {
 public:
  /// Starts a run with one rank for each entry of `by_rank`. It first runs the scenario's
  /// iterations, which cover the warm-up and the rebuild: on `by_rank` if the scenario is steady,
  /// else on its own gradients.
  LawRun(const RunContext& context, std::vector<ModelValues> by_rank);
  /// Continues the run that is being checked. Set `gradients` before the next step.
  explicit LawRun(const RunContext& context);

  /// Rank 0's results in the next step. For an optimiser that takes local steps: their mean,
  /// through the next step that communicates. Throws UnsupportedError if that takes too long.
  ModelValues next();

  std::vector<ModelValues> gradients;  ///< By rank. They may be changed between steps.
  ModelValues delivered;               ///< The sum of all results so far.
  int steps = 0;
  /// The most steps that next() waits for a sync. Raise it in a law that needs few syncs.
  int longest_period = 8;
  double rounding = 0;  ///< The largest rounding error of a result, relative to the largest result.

 private:
  /// Feeds `gradients` from iteration `first` on.
  void feed(const Scenario& scenario, int first);
  /// Sets `local` if it was a local step.
  ModelValues step(bool& local);

  std::optional<Simulation> own_;
  Simulation& simulation_;
};

/// The `begin` of a law, which `check` runs once, after the scenario's last step.
std::function<Checker(const RunContext&)> law(void (*check)(const RunContext&, Tally&));

}  // namespace gradrig
