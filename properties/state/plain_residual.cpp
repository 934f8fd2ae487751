#include "properties/state/plain_residual.hpp"

#include <algorithm>
#include <cmath>

#include "properties/non_finite.hpp"
#include "sim/base/tiles.hpp"
#include "sim/step/rounding.hpp"

namespace gradrig {

void PlainResidual::add(const Step& step) {
  const std::vector<RankState> no_state;
  const Transition transition(no_state, step);
  holds_ = holds_ && transition.buckets.size() == step.layout->size();
  const std::map<int, ParameterPlace> places = places_in(*step.layout);
  for (const BucketStep& bucket : transition.buckets) {
    double peak = std::max(largest_input(bucket), bucket.record(0).result.peak());
    for (const Slot& slot : bucket.layout().slots) {
      const Kept& before = kept_[slot.id];
      for (const Tensor& own : before.by_rank) {
        peak = std::max(peak, std::abs(before.scale) * bucket.ranks() * own.peak());
      }
    }
    const double bound = black_box_rounding(bucket, step.collectives).at(peak);
    holds_ = holds_ && std::isfinite(bound);
    for (const Slot& slot : bucket.layout().slots) {
      if (!holds_) {
        return kept_.clear();
      }
      const std::vector<Kept> all = candidates(step, places.at(slot.id));
      const auto found = std::ranges::find_if(all, [&](const Kept& after) {
        return balances(bucket, slot, kept_[slot.id], after, bound);
      });
      holds_ = found != all.end();
      kept_[slot.id] = holds_ ? *found : Kept();
    }
  }
}

/// The last candidate is an empty residual.
std::vector<PlainResidual::Kept> PlainResidual::candidates(const Step& step,
                                                           const ParameterPlace& place) {
  const auto ranks = static_cast<double>(step.ranks.size());
  std::vector<Kept> all;
  for (const auto& [name, first] : step.ranks.front().found.tensors) {
    for (const std::int64_t offset : place.offsets_in(first.size())) {
      std::vector<Tensor> by_rank;
      for (const RankRecord& rank : step.ranks) {
        if (const auto own = rank.found.tensors.find(name);
            own != rank.found.tensors.end() && own->second.size() == first.size()) {
          by_rank.push_back(own->second.slice(offset, place.size));
        }
      }
      // Hooks store either sign, and may divide the gradients by the number of ranks first.
      for (const double scale : {1 / ranks, -1 / ranks, 1.0}) {
        all.push_back({by_rank, scale});
      }
    }
  }
  all.emplace_back();
  return all;
}

bool PlainResidual::balances(const BucketStep& bucket, const Slot& slot, const Kept& before,
                             const Kept& after, double bound) {
  std::array<double, kTileSize> lost{};
  std::array<double, kTileSize> values{};
  // A wrong candidate shows at once, so the first tile is short.
  for (std::int64_t offset = 0, size = 0; offset < slot.size; offset += size) {
    size = std::min(offset == 0 ? 16 : kTileSize, slot.size - offset);
    const auto add = [&](const Tensor& tensor, double weight) {
      tensor.read(offset, std::span(values).first(size));
      for (std::int64_t i = 0; i < size; ++i) {
        lost[i] += weight * values[i];
      }
    };
    std::fill_n(lost.begin(), size, 0);
    for (int rank = 0; rank < bucket.ranks(); ++rank) {
      add(bucket.input(rank, slot), 1.0 / bucket.ranks());
    }
    add(bucket.result(0, slot), -1);
    for (const Tensor& own : before.by_rank) {
      add(own, before.scale);
    }
    for (const Tensor& own : after.by_rank) {
      add(own, -after.scale);
    }
    if (!std::all_of(lost.begin(), lost.begin() + size,
                     [&](double value) { return std::abs(value) <= bound; })) {
      return false;
    }
  }
  return true;
}

}  // namespace gradrig
