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
  ResidualHistory residuals{};  ///< Only if they are asked for.

  [[nodiscard]] bool failed() const;
  /// Throws InputError for a property that was not checked.
  [[nodiscard]] const Finding& operator[](std::string_view property) const;
};

struct ExamineOptions {
  int threads = 1;
  Selection properties = all_properties();
  bool checks_laws = false;
  bool keeps_residual_norms = false;
  /// Once it is raised, examine() takes no further step.
  const std::atomic<bool>* interruption = nullptr;
  /// Sees each step of the subject once it has been checked.
  std::function<void(const Step&)> on_step = [](const Step& /*step*/) {};
};

/// Stops early once every property has failed.
Examination examine(const Scenario& scenario, const Subject& subject,
                    const ExamineOptions& options = {});

struct Diff {
  Examination reference;
  Examination checked;
  Finding backend;
  /// The backend property's tally in each iteration, up to its failure.
  std::vector<Tally> steps;
  ResidualFigures figures{};

  [[nodiscard]] Verdict verdict() const;
};

/// Runs the subject uninterrupted. Before each step the reference restarts from the subject's
/// state, since a single rounding would otherwise separate two right runs for good. Both sides are
/// held to the properties that need no further run. A subject is not compared with itself.
Diff diff(const Scenario& scenario, const Subject& subject, const Subject& reference,
          const ExamineOptions& options = {});

}  // namespace gradrig
