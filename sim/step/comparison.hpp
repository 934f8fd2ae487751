#pragma once

#include <gradrig/comparison.hpp>
#include <gradrig/violation.hpp>

#include "sim/step/bucket_step.hpp"

namespace gradrig {

/// A Comparison, with the views of its bucket that checks work on.
struct BucketComparison {
  // NOLINTNEXTLINE(google-explicit-constructor): a function of this is a Guarantees::compare
  BucketComparison(const Comparison& of)
      : reference(of.before, of.reference, of.bucket),
        checked(of.before, of.checked, of.bucket),
        tally(of.tally),
        judged_state(of.judged_state) {}

  BucketStep reference;
  BucketStep checked;
  Tally& tally;
  std::set<std::string>& judged_state;
};

/// Whether the result is all NaN, which is how a hook signals a skipped step.
bool all_nan(const Tensor& result);

/// Throws a Violation unless two tensors of one size are equal by value, with NaN equal to NaN.
void require_equal(const Symptom& what, Where where, const Tensor& expected, const Tensor& actual);

/// Every rank's results must be equal. This applies where a contract has no `compare`.
void compare_exactly(const BucketComparison& comparison);

/// Compares slot number `slot`, which is lossless, as two sums taken in different orders.
/// Returns false if one of them overflowed, as it may, and left nothing to compare.
bool compare_mean(const BucketComparison& comparison, std::size_t slot);

/// For a bucket whose every slot is a mean.
void compare_means(const BucketComparison& comparison);

}  // namespace gradrig
