#pragma once

#include <map>

#include "properties/state/residual_tracker.hpp"

namespace gradrig {

/// Sums a hook's gradients and results, to find what it has not delivered.
class Balance {
 public:
  enum class Flow : std::uint8_t { unknown, running, dying, silent };

  /// Returns Flow::unknown if the step's values cannot be summed, as after an overflow.
  Flow add(const Transition& transition);
  void add_momenta(const ResidualTracker& tracker);

  [[nodiscard]] double scale() const;
  /// The share of the elements whose undelivered amount exceeds their bound plus `margin`.
  [[nodiscard]] double share_owed(double margin) const;
  [[nodiscard]] double norm_owed() const;

  /// A contraction's residual cannot exceed all the gradients together, in norm.
  void require_bounded(Tally& tally) const;
  void check(Tally& tally) const;

 private:
  struct Entry {
    std::string name;
    std::vector<double> given;
    std::vector<double> delivered;
    double bound = 0;
  };

  Flow add(const BucketStep& bucket, const std::vector<Call>& calls);

  std::map<int, Entry> entries_;
  std::map<DType, double> scales_;
  double given_norms_ = 0;
  double rounding_norm_ = 0;
};

}  // namespace gradrig
