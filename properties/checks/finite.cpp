#include <algorithm>
#include <cmath>

#include "properties/non_finite.hpp"

namespace gradrig {
namespace {

double largest_state(const Step& step) {
  double peak = step.hidden_state;
  for (const RankRecord& rank : step.ranks) {
    for (const auto& [name, tensor] : rank.state.tensors) {
      peak = std::max(peak, tensor.peak());
    }
  }
  return peak;
}

void require_zeros(const BucketStep& bucket, Tally& tally) {
  for (const Slot& slot : bucket.layout().slots) {
    const std::vector<double> results = bucket.result(0, slot).values();
    for (std::size_t i = 0; i < results.size(); ++i) {
      tally.require_near(
          {"zeros-give-update", "zero gradients and an empty state give a result that is not zero"},
          {0, slot.name, i}, 0, results[i], 0);
    }
  }
}

Checker begin_finite(const RunContext& /*context*/) {
  return [state_peak = 0.0](const Transition& transition, Tally& tally) mutable {
    const double before = std::exchange(state_peak, largest_state(transition.step));
    bool all_in_range = std::isfinite(before);
    for (const BucketStep& bucket : transition.buckets) {
      if (std::isinf(before) || bucket.may_overflow()) {
        all_in_range = false;
        continue;
      }
      require_finite_results(
          {"result", "the result is not finite, though the gradients and the state are in range"},
          bucket);
      if (before == 0 && !bucket.guarantees().direction_only && largest_input(bucket) == 0) {
        require_zeros(bucket, tally);
      }
      ++tally.checked;
    }
    for (int rank = 0;
         all_in_range && std::isinf(state_peak) && rank < std::ssize(transition.step.ranks);
         ++rank) {
      for (const auto& [name, tensor] : transition.step.ranks[rank].state.tensors) {
        require_finite(
            {"state", "this state tensor is not finite, though the gradients are in range"},
            {rank, name}, tensor);
      }
    }
  };
}

}  // namespace

void register_finite(std::vector<Property>& all) {
  all.push_back(
      {.name = "finite",
       .summary = "Finite gradients give finite results and state, and zero gradients give zeros",
       .hint = "Look for a division by a norm or a scale that can be zero, or for a sum that "
               "overflows before it is divided. On virtual GPUs, torch.empty's values are NaN too.",
       .begin = begin_finite,
       .canaries = {Canary::not_finite},
       .position = 80});
}

}  // namespace gradrig
