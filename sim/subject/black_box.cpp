#include "sim/subject/black_box.hpp"

#include <algorithm>
#include <cmath>

#include "sim/base/text.hpp"
#include "sim/base/tiles.hpp"
#include "sim/collectives/calls.hpp"
#include "sim/scenario/layouts.hpp"
#include "sim/step/rounding.hpp"

namespace gradrig {
namespace {

enum class Range : std::uint8_t { safe, too_small, too_large };

/// Whether a correct hook could overflow or underflow: it may square its values, sum them over the
/// bucket and the ranks, and keep them for some steps. Only a plain cast to float16 gets no slack.
Range range_for_unknown_hook(const BucketStep& bucket, const std::vector<Call>& calls,
                             int iteration, bool keeps_values, double cast_headroom) {
  const BucketLayout& layout = bucket.layout();
  const bool narrow =
      layout.dtype == DType::float16 || std::ranges::count(calls, DType::float16, &Call::dtype) > 0;
  const auto size = static_cast<double>(layout.size + 1);
  const double range = traits(narrow ? DType::float16 : DType::float32).largest;
  const double summed = bucket.ranks() * (iteration + 1.0);
  // PyTorch's own reductions widen float16, so there only a rank's own squares need to fit.
  double most = narrow ? std::min(std::sqrt(range / size), range / std::sqrt(size) / summed)
                       : std::sqrt(range / size) / summed;
  if (narrow && layout.dtype != DType::float16 && !keeps_values && calls.size() == 1 &&
      calls[0].kind == Collective::all_reduce && calls[0].count == layout.size) {
    most =
        range / cast_headroom / (1 + (2 * (bucket.ranks() + 1) * traits(DType::float16).roundoff));
  }
  const double least = narrow ? 0x1p-7 : 0x1p-60;
  Range found = Range::safe;
  for (int rank = 0; rank < bucket.ranks(); ++rank) {
    for (const Slot& slot : layout.slots) {
      const double peak = bucket.input(rank, slot).peak();
      if (peak > most) {
        return Range::too_large;
      }
      found = peak > 0 && peak < least ? Range::too_small : found;
    }
  }
  return found;
}

/// `dense` is the uncompressed size, in bytes, of the gradients that the calls cover.
bool is_plain_mean(const BucketStep& bucket, const std::vector<Call>& calls, std::int64_t dense) {
  std::int64_t payload = 0;
  for (const Call& call : calls) {
    payload += payload_bytes(call);
  }
  const BucketLayout& layout = bucket.layout();
  const bool nobody_to_send_to = bucket.ranks() == 1 && calls.empty();
  if ((payload < dense && !nobody_to_send_to) || bucket.record(0).weights) {
    return false;
  }
  const Rounding rounding = averaging(bucket) + Rounding::of(DType::float64, 2 * bucket.ranks());
  const Slot whole = whole_of(layout);
  bool is_mean = true;
  for_each_tile(layout.size, [&](std::int64_t offset, std::span<double> results) {
    if (!is_mean) {
      return;
    }
    Means means(bucket.ranks(), offset, results.size());
    means.add_inputs(bucket, whole);
    bucket.record(0).result.read(offset, results);
    for (std::size_t i = 0; i < results.size(); ++i) {
      if (std::isfinite(results[i]) &&
          std::abs(results[i] - means[i].value) > rounding.at(means[i].magnitude)) {
        is_mean = false;
      }
    }
  });
  return is_mean;
}

bool any_input_not_finite(const Step& step) {
  return std::ranges::any_of(step.ranks, [](const RankRecord& rank) {
    return std::ranges::any_of(
        rank.buckets, [](const BucketRecord& bucket) { return std::isinf(bucket.input.peak()); });
  });
}

/// For code that mixes buckets: an out-of-range or nonzero value in one may reach any other.
void share_excuses(Step& step) {
  const double headroom = std::ranges::max(step.guarantees, {}, &Guarantees::headroom).headroom;
  const bool all_zero = std::ranges::all_of(step.ranks, [](const RankRecord& rank) {
    return std::ranges::all_of(rank.buckets,
                               [](const BucketRecord& bucket) { return bucket.input.peak() == 0; });
  });
  for (Guarantees& guarantees : step.guarantees) {
    guarantees.headroom = headroom;
    guarantees.direction_only = guarantees.direction_only || !all_zero;
  }
}

struct ExpectationWord {
  std::string_view name;
  bool Expectations::* meaning;
};

constexpr auto kExpectationWords =
    std::to_array<ExpectationWord>({{"error-feedback", &Expectations::error_feedback},
                                    {"lossless", &Expectations::lossless},
                                    {"unbiased", &Expectations::unbiased},
                                    {"overflow-safe", &Expectations::overflow_safe},
                                    {"single-device", &Expectations::single_device},
                                    {"recovers", &Expectations::recovers}});

}  // namespace

Expectations expectations_of(const std::vector<std::string>& words) {
  Expectations expected;
  for (const std::string& list : words) {
    for (const std::string_view word : split(list, ',')) {
      expected.*find_named("expectation", trim(word), kExpectationWords).meaning = true;
    }
  }
  return expected;
}

std::vector<std::string> words_of(const Expectations& expected) {
  std::vector<std::string> words;
  for (const auto& [name, meaning] : kExpectationWords) {
    if (expected.*meaning) {
      words.emplace_back(name);
    }
  }
  return words;
}

Guarantees expected_guarantees(const Expectations& expected, const BucketLayout& bucket) {
  Guarantees guarantees{
      .wire = bucket.dtype,
      .lossless = std::vector(bucket.slots.size(), expected.lossless),
      .depends_on_layout = !expected.lossless,
      .direction_only = !expected.error_feedback && !expected.lossless && !expected.unbiased};
  if (expected.unbiased) {
    guarantees.distribution = [](const Slot& /*unit*/, std::span<const double> values) {
      std::vector<Distribution> all;
      for (const double value : values) {
        all.push_back({value, std::nan(""), std::nan("")});
      }
      return all;
    };
  }
  return guarantees;
}

void BlackBoxContract::complete(Step& step, const Model& model, double cast_headroom) {
  overflowed_ = overflowed_ || any_input_not_finite(step);
  const std::vector<RankState> nothing(step.ranks.size());
  for (const BucketLayout& layout : *step.layout) {
    Guarantees& guarantees = step.guarantees.emplace_back(expected_guarantees(expected_, layout));
    const BucketStep bucket(nothing, step, layout.index);
    if (step.fault || !bucket.well_formed()) {
      guarantees.idle_reason = "the hook gave no result";
      continue;
    }
    std::vector<Call> calls = step.collectives;
    std::erase_if(calls, [&](const Call& call) { return call.bucket != layout.index; });
    // A bucket with no call of its own travels with the others.
    const std::int64_t dense =
        calls.empty() ? model.bytes() : layout.size * traits(layout.dtype).bytes;
    calls = calls.empty() ? step.collectives : calls;
    guarantees.idle_reason = is_plain_mean(bucket, calls, dense) ? kPlainMean : "";
    const Range range = range_for_unknown_hook(bucket, calls, step.iteration,
                                               expected_.error_feedback, cast_headroom);
    was_too_large_ = was_too_large_ || range == Range::too_large;
    if (spoiled_ || range != Range::safe) {
      guarantees.headroom = HUGE_VAL;
      spoiled_ = spoiled_ || (!overflowed_ && std::isinf(bucket.record(0).result.peak()));
    }
  }
  if (mixes_buckets_ && !step.fault) {
    share_excuses(step);
    const auto is_not_finite = [](const BucketRecord& bucket) {
      return std::isinf(bucket.result.peak());
    };
    spoiled_ = spoiled_ || (!overflowed_ && std::isinf(step.guarantees.front().headroom) &&
                            std::ranges::any_of(step.ranks.front().buckets, is_not_finite));
  }
  step.hidden_state = overflowed_ || spoiled_ || was_too_large_ ? HUGE_VAL : 1;
  if (step.fault && step.fault->kind != Fault::Kind::crash) {
    excuse(*step.fault, model);
  }
}

void BlackBoxContract::excuse(Fault& fault, const Model& model) const {
  // An empty parameter is the likelier cause: it alone makes a reduction such as max() raise.
  if (std::ranges::count(model.parameters, 0, &Parameter::size) > 0) {
    fault.excuse = "empty parameters";
  } else if (spoiled_ || (overflowed_ && !expected_.overflow_safe)) {
    fault.excuse = kLossScaling;
  }
}

}  // namespace gradrig
