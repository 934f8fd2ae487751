// Measurements of a subject on one fixed case. They show the bugs that break no law.
#pragma once

#include <optional>

#include "properties/cases/overrides.hpp"
#include "properties/figures.hpp"
#include "properties/traits/measures.hpp"
#include "properties/traits/wire.hpp"

namespace gradrig {

/// The magnitudes of gradients, as powers of two, that reach the result.
struct SurvivingRange {
  int ranks;
  int least;
  int most;
};

inline constexpr int kLeastProbedPower = -30;
inline constexpr int kMostProbedPower = 18;

struct Profile {
  int ranks = 2;
  int first_step = 0;  ///< After a long warm-up, the steps are counted on from here.
  bool shows_collectives = false;
  std::vector<StepMeasures> steady;  ///< With the same gradients at every step.
  std::vector<StepMeasures> fresh;   ///< With new gradients at every step.
  double gain = 0;                   ///< Over the second half of the steady steps.
  double late_gain = 0;              ///< Over the last quarter.
  /// The largest result of an entry that is always zero, where others are about 1.
  double zero_entry = 0;
  std::vector<WireBytes> wire;  ///< In ascending order of ranks.
  bool is_codec = false;        ///< If so, `wire` is what an all-gather of its messages would send.
  std::vector<SurvivingRange> ranges;
  ResidualHistory residuals;  ///< In the steady steps. Empty if the subject shows none.
  std::string residual_name;  ///< The tensor in which a black box's residual was found.
  /// The errors' correlations under equal gradients, between "ranks", "steps" and "parameters".
  std::map<std::string, double> correlations;
  bool has_empty_collective = false;
  bool has_local_steps = false;  ///< If so, one step's bytes say little.
  std::vector<std::string> warnings;

  /// The first fresh step that was compressed, or else the last one.
  [[nodiscard]] const StepMeasures& typical() const;
};

/// Empty if the subject refuses the case. Throws FaultError if it fails on it.
std::optional<Profile> profile_of(const Subject& subject, const ScenarioOverrides& overrides);

}  // namespace gradrig
