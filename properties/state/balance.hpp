#pragma once

#include <map>

#include "properties/state/residual_tracker.hpp"

namespace gradrig {

/// What a hook has been given and has not delivered.
class Balance {
 public:
  enum class Flow : std::uint8_t { unknown, running, dying, silent };

  /// Unknown if the step's values are not fit to be summed.
  Flow add(const Transition& transition);
  void add_momenta(const ResidualTracker& tracker);

  [[nodiscard]] double scale() const;
  /// The share of the elements that are owed more than their bound plus `margin`.
  [[nodiscard]] double share_owed(double margin) const;
  [[nodiscard]] double norm_owed() const;

  /// No residual of a contraction is longer than all the gradients together.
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
