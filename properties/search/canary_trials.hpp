#pragma once

#include "properties/search/case_runner.hpp"

namespace gradrig {

/// A case in which a property checked something, and passed.
struct AcceptedCase {
  Case value;
  bool compressed = false;
  /// If there are any, its steps, which spare a long run from being made again.
  std::vector<Step> steps{};
};

/// What a property made of its canaries.
struct CanaryReport {
  std::string doubt{};  ///< Why its pass shows nothing. Empty if it rejected them all.
  std::optional<double>
      sensitivity{};  ///< The smallest relative error rejected, in its coarsest dtype.
  /// Those that it rejected where only compressed buckets were corrupted, and wherever.
  std::set<Canary> rejected_compressed{};
  std::set<Canary> rejected{};
  bool sensitivity_is_of_compressed = false;
};

/// Runs the cases again, and shows the property each step corrupted, until it has rejected every
/// one of its canaries.
CanaryReport try_canaries(const Property& property, std::vector<AcceptedCase> cases,
                          CaseRunner& runner);

}  // namespace gradrig
