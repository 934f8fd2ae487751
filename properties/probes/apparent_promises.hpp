#pragma once

#include "properties/search/overrides.hpp"
#include "sim/subject/forwarding_subject.hpp"

namespace gradrig {

/// What a black box keeps in plain runs, though nobody declared it. It must then keep that through
/// a rebuild, a resume, another dtype or another shape.
class ApparentPromises {
 public:
  ApparentPromises() = default;
  ApparentPromises(const Subject& subject, const ScenarioOverrides& overrides);

  [[nodiscard]] const Expectations& seen() const { return seen_; }
  /// Empty if the scenario goes beyond the plain runs in size, length, ranks or magnitude, since a
  /// hook may rightly work otherwise there.
  [[nodiscard]] std::optional<Expectations> in(const Scenario& scenario) const;

 private:
  Expectations seen_;
  Scenario plain_;
};

}  // namespace gradrig
