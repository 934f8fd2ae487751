#pragma once

#include "properties/examine.hpp"

namespace gradrig {

struct Diff {
  Examination reference;
  Examination checked;
  Finding backend;
  /// The backend property's tally in each iteration, up to its failure.
  std::vector<Tally> steps;
  ResidualFigures figures{};
  /// The smallest relative error of the results that the comparison would have rejected. Empty if
  /// it would have accepted zeros, a wrong sign or half the size.
  std::optional<double> sensitivity{};

  /// The name of a reference that ran on by itself. Empty if it was restarted at each step.
  std::string against{};
  /// Whether no step was compressed, though a later one would be.
  bool ended_in_warm_up = false;

  [[nodiscard]] Verdict verdict() const;
};

/// How a reference keeps up with a subject, and how their steps are compared.
class StepComparer {
 public:
  virtual ~StepComparer() = default;

  /// The step that goes with `checked`. It lasts until the next call.
  virtual Transition step_reference(Simulation& reference, const Transition& checked) = 0;
  /// Throws a Violation.
  virtual void compare(const Transition& reference, const Transition& checked,
                       Tally& tally) const = 0;
  /// As in Diff.
  [[nodiscard]] virtual std::optional<double> sensitivity(const Transition& reference,
                                                          const Transition& checked) const = 0;
};

/// Both sides are also held to the properties that need no further run. A subject is not compared
/// with itself.
Diff diff_with(StepComparer& comparer, const Scenario& scenario, const Subject& subject,
               const Subject& reference, const ExamineOptions& options);

/// Runs the subject uninterrupted. Before each step the reference restarts from the subject's
/// state, since a single rounding would otherwise separate two right runs for good.
///
/// Where many ranks make the bounds wide, both also run on gradients whose sums are exact.
Diff diff(const Scenario& scenario, const Subject& subject, const Subject& reference,
          const ExamineOptions& options = {});

}  // namespace gradrig
