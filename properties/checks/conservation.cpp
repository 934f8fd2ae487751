#include "properties/state/drain.hpp"
#include "properties/state/past_overflow.hpp"
#include "sim/base/tiles.hpp"
#include "sim/step/comparison.hpp"
#include "sim/step/rounding.hpp"

// Per parameter element and per step: result + mean new residual = mean gradient + mean old
// residual. Summed over the steps, that is the law for the whole run.

namespace gradrig {
namespace {

enum class When : std::uint8_t { before, after };

Means residual_means(const BucketStep& bucket, const Slot& slot, When when, std::int64_t offset,
                     std::size_t size) {
  Means means(bucket.ranks(), offset, size);
  for (int rank = 0; rank < bucket.ranks(); ++rank) {
    means.add_residual(when == When::before ? bucket.before(rank) : bucket.after(rank), slot);
  }
  return means;
}

/// A loss scaler skips a step that overflows, so that step must leave the residuals unchanged.
void check_skipped(const BucketStep& bucket, const Slot& slot, Tally& tally) {
  for_each_tile(slot.size, [&](std::int64_t offset, std::span<double> tile) {
    const Means before = residual_means(bucket, slot, When::before, offset, tile.size());
    const Means after = residual_means(bucket, slot, When::after, offset, tile.size());
    for (std::size_t i = 0; i < tile.size(); ++i) {
      tally.require_near(
          {"overflow-changed-residual", "a step that overflowed changed the mean residual"},
          {.parameter = slot.name, .element = offset + i}, before[i].value, after[i].value, 0);
    }
  });
}

void check_balance(const BucketStep& bucket, std::size_t slot_number, Tally& tally) {
  const Slot& slot = bucket.layout().slots[slot_number];
  const DType stored = residual_dtype(bucket.guarantees(), slot_number);
  const Rounding of_check = Rounding::of(DType::float64, (2 * bucket.ranks()) + 2);
  const Rounding of_owed =
      casts_in(bucket) + momentum_rounding(bucket.guarantees()) + Rounding::of(stored) + of_check;
  const Rounding of_kept = Rounding::of(stored) +
                           Rounding::of(stored == DType::float64 ? stored : DType::float32) +
                           of_check;
  const Rounding of_result = casts_out(bucket) + of_check;
  // In magnitude, a rank sent at most its gradient plus its old and new residuals.
  Rounding of_mean = bucket.guarantees().residual_from_result ? Rounding{} : averaging(bucket);
  if (!bucket.guarantees().residuals[slot_number].owned.empty()) {
    of_mean = of_mean + Rounding::of(stored);  // The owner adds its residual to the mean.
  }

  for_each_tile(slot.size, [&](std::int64_t offset, std::span<double> results) {
    bucket.result(0, slot).read(offset, results);
    Means owed(bucket.ranks(), offset, results.size());
    owed.add_inputs(bucket, slot);
    const Means kept = residual_means(bucket, slot, When::after, offset, results.size());
    for (std::size_t i = 0; i < results.size(); ++i) {
      tally.require_near(
          {"residual-lost",
           "result + new residual is not gradient + old residual, in the mean over the ranks"},
          {.parameter = slot.name, .element = offset + i}, owed[i].value,
          results[i] + kept[i].value,
          of_owed.at(owed[i].magnitude) + of_kept.at(kept[i].magnitude) +
              of_result.at(std::abs(results[i])) + of_mean.at(owed[i].magnitude) +
              of_mean.at(kept[i].magnitude));
    }
  });
}

/// Checks the mean momentum of the ranks in [first, end).
void check_momentum_of(const BucketStep& bucket, const MomentumRule& rule, const Slot& slot,
                       int first, int end, Tally& tally) {
  const Rounding rounding = casts_in(bucket) + momentum_rounding(bucket.guarantees()) +
                            Rounding::of(bucket.guarantees().wire, end - first);
  const auto size = static_cast<std::size_t>(slot.size);
  Means due(end - first, 0, size);
  Means found = due;
  Means owed = due;
  Means unsent = due;
  for (int rank = first; rank < end; ++rank) {
    due.add_weighed(bucket, rank, slot, rule.kept);
    found.add(bucket.after(rank).momenta, slot);
    owed.add_weighed(bucket, rank, slot, rule.owed);
    owed.add_residual(bucket.before(rank), slot);
    unsent.add_residual(bucket.after(rank), slot);
  }
  for (std::size_t i = 0; i < size; ++i) {
    // A zero residual means that the value was sent, unless there was nothing to send. In that case
    // the momentum may be either cleared or kept.
    const bool cleared =
        rule.masked && unsent[i].value == 0 &&
        (found[i].value == 0 || std::abs(owed[i].value) > rounding.at(owed[i].magnitude));
    tally.require_near(
        cleared ? Symptom("momentum-not-masked",
                          "the momentum of an element that was sent is not masked")
                : Symptom("momentum-wrong",
                          "the new momentum is not what the gradient and the old one give"),
        {end - first == 1 ? std::optional(first) : std::nullopt, slot.name, i},
        cleared ? 0 : due[i].value, found[i].value, cleared ? 0 : rounding.at(due[i].magnitude));
  }
}

void check_momentum(const BucketStep& bucket, MomentumRule rule, std::size_t slot_number,
                    bool skipped, Tally& tally) {
  const Slot& slot = bucket.layout().slots[slot_number];
  if (skipped) {
    const auto momentum = [&](const RankState& state) {
      return state.momenta.contains(slot.id) ? state.momenta.at(slot.id)
                                             : Tensor::zeros(bucket.guarantees().wire, slot.size);
    };
    for (int rank = 0; rank < bucket.ranks(); ++rank) {
      require_equal({"overflow-changed-momentum", "a step that overflowed changed the momentum"},
                    {rank, slot.name}, momentum(bucket.before(rank)), momentum(bucket.after(rank)));
    }
    return;
  }
  const bool lossless = bucket.guarantees().lossless[slot_number];
  rule.masked = rule.masked && !lossless;
  const int together = lossless ? bucket.ranks() : 1;
  for (int rank = 0; rank < bucket.ranks(); rank += together) {
    check_momentum_of(bucket, rule, slot, rank, rank + together, tally);
  }
}

/// Whether some rank's new residual is at the very end of its range, where it may have been
/// clamped.
bool saturated(const BucketStep& bucket, const Slot& slot) {
  for (int rank = 0; rank < bucket.ranks(); ++rank) {
    const auto& residuals = bucket.after(rank).residuals;
    const auto found = residuals.find(slot.id);
    if (found != residuals.end() && found->second.peak() == traits(found->second.dtype()).largest) {
      return true;
    }
  }
  return false;
}

void check_conservation(const Transition& transition, Tally& tally) {
  for (const BucketStep& bucket : transition.buckets) {
    if (const auto& balance = bucket.guarantees().balance) {
      transition.hold_to(balance, bucket, tally);
    }
    if (bucket.guarantees().residuals.empty()) {
      continue;
    }
    const bool may_overflow = bucket.may_overflow();

    for (std::size_t number = 0; number < bucket.layout().slots.size(); ++number) {
      const Slot& slot = bucket.layout().slots[number];
      const bool overflowed = may_overflow && std::isinf(bucket.result(0, slot).peak());
      if (overflowed ? bucket.guarantees().overflows_unseen && !all_nan(bucket.result(0, slot))
                     : may_overflow && saturated(bucket, slot)) {
        ++tally.inconclusive;
        continue;
      }
      if (overflowed) {
        check_skipped(bucket, slot, tally);
      } else {
        check_balance(bucket, number, tally);
      }
      if (const std::optional<MomentumRule>& rule = bucket.guarantees().ledger) {
        check_momentum(bucket, *rule, number, overflowed, tally);
      }
      ++tally.checked;
    }
  }
  const auto holds_some = [](const auto& entry) { return entry.second.peak() > 0; };
  if (transition.step.loss_scale_change != 1 && !transition.rescaled &&
      std::ranges::any_of(transition.before.front().residuals, holds_some)) {
    tally.warning = kOldLossScale;
    tally.limit = kLossScaling;
  }
}

Checker begin_conservation(const RunContext& context) {
  const Capabilities subject = context.subject.capabilities();
  if (subject.has_contract) {
    return check_conservation;
  }
  if (!subject.expected.error_feedback) {
    return {};
  }
  return [drain = begin_drain(context), past_overflow = begin_past_overflow(context)](
             const Transition& transition, Tally& tally) {
    drain(transition, tally);
    past_overflow(transition, tally);
  };
}

}  // namespace

void register_conservation(std::vector<Property>& all) {
  all.push_back(
      {.name = "conservation",
       .summary = "With error feedback, every gradient is either delivered or still in a residual",
       .hint = "Part of a gradient was lost, or sent twice. Check that the residual is exactly "
               "what was not sent, and that the result is the mean and not the sum.",
       .begin = begin_conservation,
       .reads_state = true,
       .canaries = {Canary::zeros, Canary::flipped, Canary::scaled},
       .contract_canaries = {Canary::lost_rank, Canary::last_element, Canary::lost_residual},
       .optimizer_canaries = {Canary::scaled_state},
       .position = 10});
}

}  // namespace gradrig
