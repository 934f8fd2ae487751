#pragma once

#include <algorithm>
#include <limits>

#include "sim/step/bucket_step.hpp"

// Rounding bounds. Each scales with the magnitudes that were added, never with a result that may
// have cancelled. docs/reference/search.md derives them.

namespace gradrig {

/// An error of at most `relative` times a magnitude, plus `absolute`.
struct Rounding {
  double relative = 0;
  double absolute = 0;

  /// `times` roundings to `dtype`.
  static Rounding of(DType dtype, double times = 1) {
    return {times * traits(dtype).roundoff, times * traits(dtype).underflow};
  }
  Rounding operator+(const Rounding& other) const {
    return {relative + other.relative, absolute + other.absolute};
  }
  /// The 1.01 covers second-order terms. A sum of float64 magnitudes may itself have overflowed.
  [[nodiscard]] double at(double magnitude) const {
    return (1.01 * relative * std::min(magnitude, std::numeric_limits<double>::max())) + absolute;
  }
};

/// Of the casts that take a bucket to the hook, and of those that take the result back.
Rounding casts_in(const BucketStep& bucket);
Rounding casts_out(const BucketStep& bucket);

/// Of a mean over the ranks in the wire dtype, in any order.
Rounding averaging(const BucketStep& bucket);

/// Of a compressed unit's result, in norm: the mean's, and four more for encoding and decoding.
Rounding norm_rounding(const BucketStep& bucket, const Slot& unit);

/// Of one step of a subject with no contract. It may work in float32, and its sums may travel in
/// the dtype of any of its `calls`.
Rounding black_box_rounding(const BucketStep& bucket, const std::vector<Call>& calls);

/// Of the sums and the clipping of a momentum rule, if the contract has one.
Rounding momentum_rounding(const Guarantees& guarantees);
/// The declared dtype of the residual of slot number `slot`.
DType residual_dtype(const Guarantees& guarantees, std::size_t slot);

/// One element's mean over the ranks, in float64.
struct Mean {
  double value = 0;
  double magnitude = 0;  ///< The mean of the absolute values.
  bool whole = true;     ///< Whether every value is an integer.
  int terms = 0;         ///< How many values are not zero.
};

/// The means of part of a parameter: elements `offset` to `offset + size`.
class Means {
 public:
  Means(int ranks, std::int64_t offset, std::size_t size)
      : ranks_(ranks), offset_(offset), means_(size), values_(size) {}

  /// Adds one rank's values of the whole parameter.
  void add(const Tensor& tensor, double weight = 1);
  /// The same for the parameter's entry in `views`, if it has one.
  void add(const std::map<int, Tensor>& views, const Slot& slot, double weight = 1);
  void add_weighed(const BucketStep& bucket, int rank, const Slot& slot,
                   const MomentumRule::Weights& weights);
  void add_residual(const RankState& state, const Slot& slot);
  /// What the hook had to send: the ranks' gradients, as any momentum rule weighs them, plus their
  /// residuals from before.
  void add_inputs(const BucketStep& bucket, const Slot& slot);

  const Mean& operator[](std::size_t index) const { return means_[index]; }

 private:
  int ranks_;
  std::int64_t offset_;
  std::vector<Mean> means_;
  std::vector<double> values_;
};

/// How far a lossless result may be from the mean, whatever the order of the sum.
class MeanBound {
 public:
  MeanBound(const BucketStep& bucket, std::size_t slot);

  /// Zero where no order can round: small integers, on a number of ranks that is a power of two.
  /// Adding a zero is exact too, so few terms keep the bound tight on any number of ranks.
  [[nodiscard]] double at(const Mean& mean) const {
    if (mean.whole && mean.magnitude <= exact_up_to_) {
      return 0;
    }
    const int exact = std::max(0, spare_roundings_ - mean.terms);
    return Rounding{rounding_.relative - (exact * roundoff_), rounding_.absolute}.at(
        mean.magnitude);
  }

 private:
  Rounding rounding_;
  double roundoff_;      ///< Of the wire.
  int spare_roundings_;  ///< Those of the mean that only additions can use up.
  double exact_up_to_ = -1;
};

}  // namespace gradrig
