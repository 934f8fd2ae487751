#include "properties/state/balance.hpp"

#include <algorithm>
#include <cmath>

#include "sim/base/vectors.hpp"
#include "sim/step/rounding.hpp"

namespace gradrig {

Balance::Flow Balance::add(const Transition& transition) {
  Flow flow = transition.buckets.empty() ? Flow::unknown : Flow::silent;
  // The ranks' residuals are hidden, so bound them by the sum of all gradient peaks so far.
  std::map<DType, double> peaks;
  for (const BucketStep& bucket : transition.buckets) {
    for (int rank = 0; rank < bucket.ranks(); ++rank) {
      double& peak = peaks[bucket.layout().dtype];
      peak = std::max(peak, bucket.record(rank).input.peak());
    }
  }
  for (const auto& [dtype, peak] : peaks) {
    scales_[dtype] += peak;
  }
  for (const BucketStep& bucket : transition.buckets) {
    flow = std::min(flow, add(bucket, transition.step.collectives));
  }
  return flow;
}

void Balance::add_momenta(const ResidualTracker& tracker) {
  for (auto& [id, entry] : entries_) {
    if (const std::span<const double> added = tracker.from_momentum(id); !added.empty()) {
      add_share(entry.given, added, 1);
      given_norms_ += norm(added);
    }
  }
}

double Balance::scale() const {
  double largest = 0;
  for (const auto& [dtype, scale] : scales_) {
    largest = std::max(largest, scale);
  }
  return largest;
}

double Balance::share_owed(double margin) const {
  double owed = 0;
  double all = 0;
  for (const auto& [id, entry] : entries_) {
    for (std::size_t i = 0; i < entry.given.size(); ++i, ++all) {
      owed += std::abs(entry.given[i] - entry.delivered[i]) > entry.bound + margin ? 1 : 0;
    }
  }
  return owed / std::max(all, 1.0);
}

double Balance::norm_owed() const {
  double owed = 0;
  for (const auto& [id, entry] : entries_) {
    owed = std::hypot(owed, distance(entry.given, entry.delivered));
  }
  return owed;
}

void Balance::require_bounded(Tally& tally) const {
  tally.require_near({"never-drains",
                      "the results do not die away: under zeros, their sum has moved further "
                      "from the gradients' than any residual could"},
                     {}, 0, norm_owed(), (4 * given_norms_) + rounding_norm_);
}

void Balance::check(Tally& tally) const {
  for (const auto& [id, entry] : entries_) {
    for (std::size_t i = 0; i < entry.given.size(); ++i) {
      tally.require_near(
          {"residual-lost",
           "the results have died away, and their sum is not the sum of the mean gradients"},
          {.parameter = entry.name, .element = i}, entry.given[i], entry.delivered[i], entry.bound);
    }
    ++tally.checked;
  }
}

Balance::Flow Balance::add(const BucketStep& bucket, const std::vector<Call>& calls) {
  const DType dtype = bucket.layout().dtype;
  const double peak = bucket.record(0).result.peak();
  if (std::isinf(peak + scales_[dtype]) ||
      scales_[dtype] > traits(DType::float32).largest / bucket.ranks()) {
    return Flow::unknown;
  }
  const double of_step = black_box_rounding(bucket, calls).at(std::max(scales_[dtype], peak));
  for (const Slot& slot : bucket.layout().slots) {
    Entry& entry = entries_[slot.id];
    entry.name = slot.name;
    entry.given.resize(slot.size);
    entry.delivered.resize(slot.size);
    for (int rank = 0; rank < bucket.ranks(); ++rank) {
      const std::vector<double> values = bucket.input(rank, slot).values();
      add_share(entry.given, values, bucket.ranks());
      given_norms_ += norm(values) / bucket.ranks();
    }
    add_share(entry.delivered, bucket.result(0, slot).values(), 1);
    entry.bound = peak > 0 || entry.bound == 0 ? entry.bound + of_step : entry.bound;
  }
  rounding_norm_ += of_step * std::sqrt(bucket.layout().size);
  // With one scale for a whole bucket, a single element's residual comes out divided by the
  // bucket's size.
  if (peak * static_cast<double>(bucket.layout().size) <= of_step) {
    return Flow::silent;
  }
  return peak <= of_step ? Flow::dying : Flow::running;
}

}  // namespace gradrig
