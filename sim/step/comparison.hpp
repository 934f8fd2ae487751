#pragma once

#include <set>

#include "sim/step/bucket_step.hpp"
#include "sim/step/tally.hpp"

namespace gradrig {

/// One bucket as two implementations reduced it, from the same inputs and the same state.
/// A contract's `compare` throws a Violation, or counts each of the bucket's slots in the tally.
struct Comparison {
  BucketStep reference;
  BucketStep checked;
  Tally& tally;
  /// State tensors that `compare` has judged itself. All others must be equal.
  std::set<std::string>& judged_state;
};

/// How a hook shows that it has skipped a step.
bool all_nan(const Tensor& result);

/// Throws a Violation unless two tensors of one size are equal by value, with NaN equal to NaN.
void require_equal(const char* what, Where where, const Tensor& expected, const Tensor& actual);

/// Every rank's results must be equal. This applies where a contract has no `compare`.
void compare_exactly(Comparison& comparison);

/// Compares slot number `slot`, which is lossless, as two sums taken in different orders.
/// Returns false if one of them overflowed, as it may, and left nothing to compare.
bool compare_mean(Comparison& comparison, std::size_t slot);

/// For a bucket whose every slot is a mean.
void compare_means(Comparison& comparison);

}  // namespace gradrig
