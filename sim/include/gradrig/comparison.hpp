#pragma once

#include <gradrig/step.hpp>
#include <gradrig/violation.hpp>
#include <set>

namespace gradrig {

/// One bucket as two back ends reduced it, from the same gradients and the same state.
/// `Guarantees::compare` throws a Violation, or counts each of the bucket's slots in the tally.
struct Comparison {
  const Step& reference;
  const Step& checked;
  int bucket;
  const std::vector<RankState>& before;
  Tally& tally;
  /// State tensors that `compare` has checked itself. All others must be equal.
  std::set<std::string>& judged_state;
};

}  // namespace gradrig
