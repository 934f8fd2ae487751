#include "properties/figures.hpp"

#include <algorithm>
#include <cmath>

#include "sim/base/tiles.hpp"
#include "sim/base/vectors.hpp"

namespace gradrig {

bool add_residual_norms(ResidualHistory& history, const Step& step) {
  if (step.ranks.front().state.residuals.empty()) {
    return false;
  }
  ResidualNorms& norms = history[step.iteration];
  std::vector<double> of_rank(step.ranks.size());
  for (const auto& [id, first] : step.ranks.front().state.residuals) {
    for_each_tile(first.size(), [&, id = id](std::int64_t offset, std::span<double> average) {
      std::ranges::fill(average, 0);
      for (std::size_t rank = 0; rank < of_rank.size(); ++rank) {
        const auto& residuals = step.ranks[rank].state.residuals;
        if (const auto found = residuals.find(id); found != residuals.end()) {
          const std::vector<double> values =
              found->second.slice(offset, std::ssize(average)).values();
          of_rank[rank] = std::hypot(of_rank[rank], norm(values));
          add_share(average, values, static_cast<double>(of_rank.size()));
        }
      }
      norms.mean = std::hypot(norms.mean, norm(average));
    });
  }
  norms.largest_of_a_rank = std::ranges::max(of_rank);
  return true;
}

void ResidualFigures::add(const Scenario& scenario, const Transition& transition) {
  if (!add_residual_norms(history, transition.step)) {
    return;
  }
  for (const BucketStep& bucket : transition.buckets) {
    if (!bucket.guarantees().follows_loss_scale && std::isinf(bucket.record(0).result.peak())) {
      in_old_loss_scale = history.rbegin()->second.mean;
    }
    for (const Slot& slot : bucket.layout().slots) {
      if (bucket.after(0).residuals.contains(slot.id) &&
          !scenario.any_rank_uses(transition.step.iteration, slot.id)) {
        discarded = std::hypot(discarded, norm(bucket.result(0, slot).values()));
      }
    }
  }
}

}  // namespace gradrig
