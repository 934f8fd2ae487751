#pragma once

#include <atomic>

#include "properties/figures.hpp"
#include "properties/finding.hpp"
#include "sim/step/summary.hpp"
#include "sim/subject/simulation.hpp"

// Runs a scenario and checks it as it goes, keeping only the last step's tensors.

namespace gradrig {

struct Examination {
  RunSummary run;
  std::vector<Finding> findings;
  ResidualHistory residuals{};  ///< Filled in only on request.

  [[nodiscard]] bool failed() const;
  /// Throws InputError for a property that was not checked.
  [[nodiscard]] const Finding& operator[](std::string_view property) const;
};

struct ExamineOptions {
  int threads = 1;
  Selection properties = for_generated_cases(all_properties());
  Corruption* corruption = nullptr;  ///< If set, applied to each step before it is checked.
  bool stops_early = false;          ///< As in RunContext.
  bool brief = false;                ///< As in RunContext.
  bool ranks_are_given = false;      ///< As in RunContext.
  bool reloads = true;               ///< As in RunOptions.
  bool keeps_residual_norms = false;
  /// Once this flag is set, examine() takes no further step.
  const std::atomic<bool>* interruption = nullptr;
  /// Sees each step of the subject once it has been checked.
  std::function<void(const Step&)> on_step = [](const Step& /*step*/) {};
};

/// A run's checkers, and what they have found.
class CheckerSet {
 public:
  CheckerSet(const RunContext& context, const Selection& properties, const Simulation& simulation);

  void observe(const Transition& transition);
  [[nodiscard]] bool all_failed() const;

  Examination examination;

 private:
  std::vector<Checker> checkers_;
};

/// Moves the ranks' states out of a step, for the next Transition.
std::vector<RankState> take_states(Step& step);

/// Stops early once every property has failed.
Examination examine(const Scenario& scenario, const Subject& subject,
                    const ExamineOptions& options = {});

}  // namespace gradrig
