#include "properties/job/watched_step.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "sim/base/vectors.hpp"

namespace gradrig::job {
namespace {

/// The same bound as for a black box under `check`. If no collective was seen, as on gloo, any
/// dtype may have been sent.
Rounding rounding_of(const WatchedStep& step, const RankBucket& bucket) {
  const auto ranks = static_cast<double>(step.ranks.size());
  Rounding total = Rounding::of(DType::float32, ranks + 4);
  for (const DType narrow : {DType::float16, DType::bfloat16}) {
    if (bucket.input.dtype() == narrow || bucket.result.dtype() == narrow) {
      total = total + Rounding::of(narrow, ranks + 4);
    } else if (step.calls.empty() || std::ranges::count(step.calls, narrow, &Call::dtype) > 0) {
      total = total + Rounding::of(narrow, ranks + 1);
    }
  }
  total.absolute /= step.loss_scale.value_or(1);
  return total;
}

/// The part of a rank's result that belongs to the slot, and its offset in the slot.
std::pair<Tensor, std::int64_t> part_of(const RankBucket& bucket, const Slot& slot) {
  const std::int64_t first = std::max(slot.offset, bucket.start);
  const std::int64_t end = std::min(slot.offset + slot.size, bucket.start + bucket.result.size());
  return {first < end ? bucket.result.slice(first - bucket.start, end - first) : Tensor(),
          first - slot.offset};
}

bool have_one_layout(const WatchedStep& step) {
  const auto size_of = [](const RankBucket& bucket) { return bucket.input.size(); };
  return std::ranges::all_of(step.ranks, [&](const RankStep& rank) {
    return std::ranges::equal(rank.buckets, step.layout, {}, size_of, &BucketLayout::size);
  });
}

ParameterMeans means_of(const WatchedStep& step, const BucketLayout& bucket, const Slot& slot) {
  const double scale = step.loss_scale.value_or(1);
  const double divisor = static_cast<double>(step.ranks.size()) * scale / step.factor;
  ParameterMeans means{&bucket,
                       &slot,
                       std::vector<double>(slot.size),
                       std::vector<double>(slot.size),
                       0,
                       rounding_of(step, step.ranks.front().buckets[bucket.index])};
  for (const RankStep& rank : step.ranks) {
    const RankBucket& own = rank.buckets[bucket.index];
    const std::vector<double> input = own.input.slice(slot.offset, slot.size).values();
    add_share(means.mean, input, divisor);
    means.magnitude += norm(input) / divisor;
    if (const auto [result, place] = part_of(own, slot); !result.empty()) {
      result.read(0, std::span(means.result).subspan(place, result.size()));
    }
  }
  for (double& value : means.result) {
    value /= scale;
  }
  return means;
}

/// A rank whose result differs, if any. NaNs need not have the same bits.
std::optional<int> rank_that_differs(const WatchedStep& step, int bucket, const Slot& slot) {
  std::map<std::int64_t, Tensor> by_shard;
  for (const RankStep& rank : step.ranks) {
    const Tensor own = part_of(rank.buckets[bucket], slot).first;
    const Tensor& first = by_shard.try_emplace(rank.buckets[bucket].start, own).first->second;
    if (!identical(own, first) && !(std::isinf(own.peak()) && std::isinf(first.peak()))) {
      return rank.rank;
    }
  }
  return std::nullopt;
}

}  // namespace

bool ParameterMeans::has_finite_result() const {
  return std::ranges::all_of(result, [](double value) { return std::isfinite(value); });
}

double ParameterMeans::rounding_bound(double others) const {
  return Rounding{rounding.relative, rounding.absolute * std::sqrt(mean.size())}.at(
      magnitude + norm(result) + others);
}

StepMeans::StepMeans(const WatchedStep& step, bool follows) : step(step), follows(follows) {
  if (!have_one_layout(step)) {
    return;
  }
  for (const BucketLayout& bucket : step.layout) {
    for (const Slot& slot : bucket.slots) {
      const ParameterMeans& means = parameters.emplace_back(means_of(step, bucket, slot));
      gradients_are_finite = gradients_are_finite && means.has_finite_gradients();
      results_are_finite = results_are_finite && means.has_finite_result();
      const std::optional<int> rank =
          disagreement ? std::nullopt : rank_that_differs(step, bucket.index, slot);
      if (rank) {
        disagreement = {*rank, slot.name};
      }
    }
  }
}

}  // namespace gradrig::job
