#include <algorithm>
#include <cmath>

#include "properties/judges.hpp"

// The finite and overflow properties: where an inf or NaN must not appear, and where it must.

namespace gradrig {
namespace {

/// Throws a Violation at the first element that is not finite.
void require_finite(const char* what, Where where, const Tensor& tensor) {
  if (std::isinf(tensor.peak())) {
    const std::vector<double> values = tensor.values();
    where.element =
        std::ranges::find_if_not(values, [](double value) { return std::isfinite(value); }) -
        values.begin();
    throw Violation(what, where);
  }
}

void require_finite_results(const char* what, const BucketStep& bucket) {
  for (int rank = 0; rank < bucket.ranks(); ++rank) {
    if (std::isinf(bucket.record(rank).result.peak())) {
      for (const Slot& slot : bucket.layout().slots) {
        require_finite(what, {rank, slot.name}, bucket.result(rank, slot));
      }
    }
  }
}

double largest_input(const BucketStep& bucket) {
  double peak = 0;
  for (int rank = 0; rank < bucket.ranks(); ++rank) {
    peak = std::max(peak, bucket.record(rank).input.peak());
  }
  return peak;
}

double largest_state(const Step& step) {
  double peak = step.hidden_state;
  for (const RankRecord& rank : step.ranks) {
    for (const auto& [name, tensor] : rank.memory.state.tensors) {
      peak = std::max(peak, tensor.peak());
    }
  }
  return peak;
}

void require_zeros(const BucketStep& bucket, Tally& tally) {
  for (const Slot& slot : bucket.layout().slots) {
    const std::vector<double> results = bucket.result(0, slot).values();
    for (std::size_t i = 0; i < results.size(); ++i) {
      tally.require_near("zero gradients and an empty state give a result that is not zero",
                         {0, slot.name, i}, 0, results[i], 0);
    }
  }
}

void require_visible_overflow(const BucketStep& bucket) {
  for (int rank = 0; rank < bucket.ranks(); ++rank) {
    if (std::isinf(bucket.record(rank).result.peak())) {
      continue;
    }
    for (const Slot& slot : bucket.layout().slots) {
      for (int source = 0; source < bucket.ranks(); ++source) {
        require_finite(
            "this gradient is not finite, but not every rank's result shows it, so a loss scaler "
            "would miss it",
            {source, slot.name}, bucket.input(source, slot));
      }
    }
  }
}

}  // namespace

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
          "the result is not finite, though the gradients and the state are in range", bucket);
      if (before == 0 && !bucket.guarantees().direction_only && largest_input(bucket) == 0) {
        require_zeros(bucket, tally);
      }
      ++tally.checked;
    }
    for (int rank = 0;
         all_in_range && std::isinf(state_peak) && rank < std::ssize(transition.step.ranks);
         ++rank) {
      for (const auto& [name, tensor] : transition.step.ranks[rank].memory.state.tensors) {
        require_finite("this state tensor is not finite, though the gradients are in range",
                       {rank, name}, tensor);
      }
    }
  };
}

Checker begin_overflow(const RunContext& context) {
  Checker judge = [overflowed = false](const Transition& transition, Tally& tally) mutable {
    const bool overflowed_earlier = overflowed;
    for (const BucketStep& bucket : transition.buckets) {
      if (!bucket.may_overflow_if_healthy()) {
        if (overflowed_earlier) {
          require_finite_results(
              "the gradients are in range again after an overflow, but the result is not finite",
              bucket);
          ++tally.checked;
        }
      } else if (std::isinf(largest_input(bucket))) {
        require_visible_overflow(bucket);
        ++tally.checked;
        overflowed = true;
      } else {
        overflowed = overflowed || std::isinf(bucket.record(0).result.peak());
      }
    }
  };
  if (const auto& foreign = context.subject.backend.foreign;
      !foreign || foreign->expected.overflow_safe) {
    return judge;
  }
  // Textbook compressors have these faults.
  return [judge](const Transition& transition, Tally& tally) {
    try {
      Tally unpromised;
      judge(transition, unpromised);
    } catch (const Violation& violation) {
      tally.warning = violation.what();
    }
  };
}

}  // namespace gradrig
