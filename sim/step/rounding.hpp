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

/// The rounding of the casts on the way to the hook, and on the way back.
Rounding casts_in(const BucketStep& bucket);
Rounding casts_out(const BucketStep& bucket);

/// The rounding of a mean over the ranks in the wire dtype, in any order.
Rounding averaging(const BucketStep& bucket);

/// The rounding of a compressed unit's result, in norm: the mean's, plus four for the codec.
Rounding norm_rounding(const BucketStep& bucket, const Slot& unit);

/// The rounding of one step of a subject with no contract. It may compute in float32, and send its
/// sums in the dtype of any of its `calls`.
Rounding black_box_rounding(const BucketStep& bucket, const std::vector<Call>& calls);

/// The rounding of a momentum rule's sums and clipping, if the contract has such a rule.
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
  /// Adds the parameter's entry in `views`, if it has one.
  void add(const std::map<int, Tensor>& views, const Slot& slot, double weight = 1);
  void add_weighed(const BucketStep& bucket, int rank, const Slot& slot,
                   const MomentumRule::Weights& weights);
  void add_residual(const RankState& state, const Slot& slot);
  /// Adds what the hook had to send: the ranks' gradients, weighted by any momentum rule, plus
  /// their old residuals.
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
  double roundoff_;      ///< The wire dtype's roundoff.
  int spare_roundings_;  ///< The mean's roundings that come from additions alone.
  double exact_up_to_ = -1;
};

}  // namespace gradrig
