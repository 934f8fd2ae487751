#pragma once

#include <memory>

#include "properties/property.hpp"

namespace gradrig {

/// A second run beside the one that is checked, which must give the same bits.
class Rerun {
 public:
  /// `how` completes "the result differs when ...". A steady scenario without resumes is long and
  /// repetitive, so only its start is rerun.
  Rerun(const RunContext& context, Scenario scenario, std::string_view how, bool reloads = true);

  /// Takes the same step, and throws a Violation unless rank 0's results are equal.
  void operator()(const Transition& transition, Tally& tally) const;

 private:
  std::shared_ptr<Simulation> simulation_;
  std::string_view how_;
  int iterations_;
};

}  // namespace gradrig
