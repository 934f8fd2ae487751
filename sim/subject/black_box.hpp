// The guarantees of a subject with no contract, such as a PyTorch hook. They come from what the
// user expects of it, and from what it is seen to do.
#pragma once

#include <gradrig/subject.hpp>
#include <string>
#include <vector>

namespace gradrig {

/// Each of `words` may be a list with commas. Throws InputError for an unknown one.
Expectations expectations_of(const std::vector<std::string>& words);
std::vector<std::string> words_of(const Expectations& expected);

/// All that is guaranteed before the subject has been seen to run.
Guarantees expected_guarantees(const Expectations& expected, const BucketLayout& bucket);

inline constexpr const char* kPlainMean =
    "the hook saved no bytes and returned the plain mean, as it may on a tiny case or in a "
    "warm-up";

/// A value for Tally::limit.
inline constexpr const char* kLossScaling = "loss scaling";

/// Gives each step of one run its guarantees.
class BlackBoxContract {
 public:
  explicit BlackBoxContract(const Capabilities& subject)
      : expected_(subject.expected), mixes_buckets_(!subject.kind.empty()) {}
  /// A plain cast to float16 must stay finite where its gradients, times `cast_headroom`, fit.
  void complete(Step& step, const Model& model, double cast_headroom);

 private:
  void excuse(Fault& fault, const Model& model) const;

  Expectations expected_;
  bool mixes_buckets_;       ///< Code that is given the whole model may work on it as one tensor.
  bool overflowed_ = false;  ///< A gradient has been inf or NaN.
  /// Gradients that were out of range have given a result that is not finite.
  bool spoiled_ = false;
  /// Out-of-range gradients may also leave an inf in the state that shows only later, as in Adam's
  /// variance.
  bool was_too_large_ = false;
};

}  // namespace gradrig
