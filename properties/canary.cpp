#include "properties/canary.hpp"

#include <algorithm>
#include <cmath>

#include "properties/non_finite.hpp"
#include "sim/base/vectors.hpp"

namespace gradrig {
namespace {

DType other_dtype(DType dtype) { return dtype == DType::float64 ? DType::float32 : DType::float64; }

Tensor with_one_bit_changed(const Tensor& tensor) {
  Tensor copy = tensor.copy_as(tensor.dtype());
  *static_cast<std::uint8_t*>(copy.data()) ^= 1U;
  return copy;
}

/// The corrupted copy of a rank's result. Empty if the canary does not apply to the bucket.
std::optional<Tensor> corrupted(const Corruption& corruption, const BucketStep& bucket, int rank) {
  const Tensor& result = bucket.record(rank).result;
  if (std::isinf(result.peak())) {
    const bool hides =
        corruption.canary == Canary::hidden_overflow && std::isinf(largest_input(bucket));
    return hides ? std::optional(Tensor::zeros(result.dtype(), result.size())) : std::nullopt;
  }
  switch (corruption.canary) {
    case Canary::zeros:
      return times(result, 0);
    case Canary::flipped:
      return times(result, -1);
    case Canary::scaled:
      return times(result, 1 - corruption.epsilon);
    case Canary::amplified:
      return times(result, 1024);
    case Canary::not_finite:
      return times(result, NAN);
    case Canary::result_dtype:
      return result.copy_as(other_dtype(result.dtype()));
    case Canary::lost_rank: {
      std::vector<double> values = result.values();
      add_share(values, bucket.record(bucket.ranks() - 1).input.values(), -bucket.ranks());
      return bucket.ranks() > 1 ? std::optional(Tensor::of(result.dtype(), values)) : std::nullopt;
    }
    case Canary::last_element: {
      const Tensor copy = result.copy_as(result.dtype());
      for (const Slot& slot : bucket.layout().slots) {
        copy.slice(slot.offset, slot.size)
            .slice(std::max<std::int64_t>(slot.size - 1, 0), std::min<std::int64_t>(slot.size, 1))
            .fill(0);
      }
      return identical(copy, result) ? std::nullopt : std::optional(copy);
    }
    case Canary::one_bit:
      return rank == 0 ? with_one_bit_changed(result) : result;
    default:
      return std::nullopt;
  }
}

/// Returns whether it changed anything.
bool corrupt_state(Canary canary, const Step& step, RankRecord& rank) {
  if (canary == Canary::state_dtype && !rank.stored.empty()) {
    rank.stored.front().dtype = other_dtype(rank.stored.front().dtype);
    return true;
  }
  if (canary == Canary::scaled_state) {
    for (auto& [name, tensor] : rank.state.tensors) {
      tensor = times(tensor, 0.5);
    }
    return !rank.state.tensors.empty();
  }
  return canary == Canary::lost_residual && step.rebuilt &&
         std::erase_if(rank.state.residuals,
                       [](const auto& entry) { return entry.second.peak() > 0; }) > 0;
}

}  // namespace

std::string_view describe(Canary canary) {
  constexpr std::array kTexts{"a result of zeros",
                              "a result with the wrong sign",
                              "a result of half the size",
                              "a result 1,024 times too large",
                              "a result without the last rank's gradient",
                              "a result whose last element is zero",
                              "residuals that the rebuild drops",
                              "a result with one bit changed",
                              "a result in another dtype",
                              "state in another dtype",
                              "a result of NaN",
                              "a result that hides an overflow",
                              "state of half the size"};
  return kTexts[static_cast<std::size_t>(canary)];
}

void Corruption::operator()(Step& step) {
  const std::vector<RankState> no_state;
  for (const BucketStep& bucket : Transition(no_state, step).buckets) {
    if (bucket.layout().size == 0 ||
        (only_compressed && !bucket.guarantees().idle_reason.empty())) {
      continue;
    }
    for (int rank = 0; rank < bucket.ranks(); ++rank) {
      if (std::optional<Tensor> result = corrupted(*this, bucket, rank)) {
        BucketRecord& record = step.ranks[rank].buckets[bucket.layout().index];
        record.result = std::move(*result);
        if (record.weights && canary == Canary::one_bit && rank == 0) {
          record.weights = with_one_bit_changed(*record.weights);
        }
        applied = true;
      }
    }
  }
  for (RankRecord& rank : step.ranks) {
    applied = corrupt_state(canary, step, rank) || applied;
  }
}

double smallest_rejected(double known, const std::function<bool(double)>& rejects) {
  int rejected = -std::ilogb(known);
  int accepted = 25;
  // Try next to an end first: a second case seldom beats the first, and a bound is often zero.
  int next = rejected > 1 ? rejected + 1 : accepted - 1;
  for (; accepted - rejected > 1; next = (rejected + accepted) / 2) {
    (rejects(std::ldexp(1.0, -next)) ? rejected : accepted) = next;
  }
  return std::ldexp(1.0, -rejected);
}

}  // namespace gradrig
