#pragma once

#include "properties/search/case_runner.hpp"

namespace gradrig {

/// A case in which a property checked something, and passed.
struct AcceptedCase {
  Case value;
  bool compressed = false;
  /// The case's recorded steps, if any, so that a long run need not be repeated.
  std::vector<Step> steps{};
};

/// How a property did against its canaries.
struct CanaryReport {
  std::string doubt{};  ///< Why its pass is inconclusive. Empty if it rejected every canary.
  std::optional<double>
      sensitivity{};  ///< The smallest relative error rejected, in its coarsest dtype.
  /// The canaries rejected with only compressed buckets corrupted, and those rejected at all.
  std::set<Canary> rejected_compressed{};
  std::set<Canary> rejected{};
  bool sensitivity_is_of_compressed = false;
};

/// Reruns the cases with each step corrupted, until the property has rejected all of its canaries.
CanaryReport try_canaries(const Property& property, std::vector<AcceptedCase> cases,
                          CaseRunner& runner);

}  // namespace gradrig
