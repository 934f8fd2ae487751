#include <cmath>
#include <set>

#include "properties/non_finite.hpp"
#include "properties/state/recovery.hpp"
#include "sim/scenario/event_type.hpp"

namespace gradrig {
namespace {

void require_visible_overflow(const BucketStep& bucket) {
  for (int rank = 0; rank < bucket.ranks(); ++rank) {
    if (std::isinf(bucket.record(rank).result.peak())) {
      continue;
    }
    for (const Slot& slot : bucket.layout().slots) {
      for (int source = 0; source < bucket.ranks(); ++source) {
        require_finite(
            {"hidden",
             "this gradient is not finite, but not every rank's result shows it, so a loss scaler "
             "would miss it"},
            {source, slot.name}, bucket.input(source, slot));
      }
    }
  }
}

void require_recovery(const BucketStep& bucket, const Step& step) {
  try {
    require_finite_results(
        {"no-recovery",
         "the gradients are in range again after an overflow, but the result is not finite"},
        bucket);
  } catch (Violation& violation) {
    if (const std::optional<std::string> line = spoiled_state(step)) {
      violation.details.push_back(*line);
    }
    throw;
  }
}

Checker begin_overflow(const RunContext& context) {
  Checker checker = [overflowed = false](const Transition& transition, Tally& tally) mutable {
    const bool overflowed_earlier = overflowed;
    for (const BucketStep& bucket : transition.buckets) {
      if (!bucket.may_overflow_if_healthy()) {
        if (overflowed_earlier) {
          require_recovery(bucket, transition.step);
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
  const Capabilities subject = context.subject.capabilities();
  if (subject.has_contract) {
    return checker;
  }
  return [checker, recovery = begin_recovery(context), is_claimed = subject.expected.overflow_safe](
             const Transition& transition, Tally& tally) {
    try {
      Tally unclaimed;
      checker(transition, is_claimed ? tally : unclaimed);
    } catch (const Violation& violation) {
      if (is_claimed) {
        throw;
      }
      // Only a warning, since textbook compressors have these faults.
      tally.limit = kLossScaling;
      tally.warning = violation.what();
      for (const std::string& line : violation.details) {
        tally.warning += "; " + line;
      }
    }
    recovery(transition, tally);
  };
}

/// Fixed overflow cases, so that a claim does not depend on what a short search happens to draw. A
/// max or a cast may drop a NaN and keep an inf, and may do so for only one of its operands.
std::vector<Region> overflow_regions(const SearchPlan& plan) {
  const Expectations claimed = plan.subject.capabilities().expected;
  std::vector<Region> all;
  if (plan.plain.empty() || !(claimed.overflow_safe || claimed.recovers)) {
    return all;
  }
  for (const char* kind : {"inf", "nan"}) {
    for (const int rank : std::set{0, plan.plain.back().ranks - 1}) {
      Scenario scenario = plan.plain.back();
      scenario.steady = false;
      add_event(scenario, {kind, {scenario.iterations - 1, rank, 0}});
      scenario.iterations += 2;
      if (!plan.overrides.skipped_events.contains(kind)) {
        all.push_back({Aspect::event, kind, {scenario, plan.subject.name()}});
      }
    }
  }
  return all;
}

}  // namespace

void register_overflow(std::vector<Property>& all) {
  all.push_back(
      {.name = "overflow",
       .summary = "An inf or NaN in one gradient shows in the result of every rank, and later "
                  "steps recover",
       .hint = "A loss scaler must see the overflow, and then skips the step. Check that no "
               "comparison or cast drops a NaN, and that the step leaves the state unchanged.",
       .begin = begin_overflow,
       .regions = overflow_regions,
       .reads_state = true,
       .canaries = {Canary::hidden_overflow},
       .position = 90});
}

}  // namespace gradrig
