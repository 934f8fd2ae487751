#pragma once

#include "properties/cases/overrides.hpp"
#include "sim/subject/forwarding_subject.hpp"

namespace gradrig {

/// The guarantees that nobody declared for a black box, but that it keeps in plain runs or implies
/// by storing a residual. They must then also hold through a rebuild, a resume, another dtype or
/// shape.
class ApparentPromises {
 public:
  ApparentPromises() = default;
  ApparentPromises(const Subject& subject, const ScenarioOverrides& overrides);

  [[nodiscard]] const Expectations& seen() const { return seen_; }
  /// The factor by which its residual shrinks at each step, if it does so by design.
  [[nodiscard]] std::optional<double> decay() const { return decay_; }
  /// Empty if the scenario goes beyond the plain runs in size, length, ranks or magnitude, since a
  /// hook may rightly work otherwise there.
  [[nodiscard]] std::optional<Expectations> in(const Scenario& scenario) const;

 private:
  Expectations seen_;
  std::optional<double> decay_;
  Scenario plain_;
};

}  // namespace gradrig
