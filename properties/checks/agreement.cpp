#include <fmt/format.h>

#include <map>

#include "properties/faults.hpp"
#include "properties/values/law_run.hpp"

namespace gradrig {
namespace {

std::int64_t first_difference(const Tensor& a, const Tensor& b) {
  std::int64_t element = 0;
  while (element < a.size() && identical(a.slice(element, 1), b.slice(element, 1))) {
    ++element;
  }
  return element;
}

void check_results(const Transition& transition, Tally& tally) {
  for (const BucketStep& bucket : transition.buckets) {
    for (const Slot& slot : bucket.layout().slots) {
      if (transition.step.parameters[slot.id].sharded || bucket.ranks() == 1 || slot.size == 0) {
        continue;
      }
      const Tensor first = bucket.result(0, slot);
      for (int rank = 1; rank < bucket.ranks(); ++rank) {
        const Tensor own = bucket.result(rank, slot);
        if (identical(first, own)) {
          continue;
        }
        const std::int64_t element = first_difference(first, own);
        if (element == slot.size) {
          throw Violation({"dtype-differs", "the result's dtype differs from rank 0's"},
                          {rank, slot.name});
        }
        throw Violation({"ranks-differ", "the result differs from rank 0's"},
                        {rank, slot.name, element},
                        Miss{first.values()[element], own.values()[element], 0});
      }
      ++tally.checked;
    }
  }
}

/// An optimiser may take local steps, so its weights need only agree again at some later one.
class WeightAgreement {
 public:
  void add(const Step& step, Tally& tally) {
    const auto parameters = std::ssize(step.parameters);
    // A collective with at most one number for each parameter, such as a norm, does not count as an
    // exchange of gradients or weights.
    const bool exchanges = std::ranges::any_of(step.collectives, [&](const Call& call) {
      return call.group.empty() && call.count > parameters;
    });
    for (const BucketLayout& bucket : *step.layout) {
      if (step.guarantees[bucket.index].weights_stay_apart) {
        continue;
      }
      const std::optional<int> rank = differing_rank(step, bucket.index);
      if (!rank) {
        apart_.erase(bucket.index);
        tally.checked += step.ranks.size() > 1 && bucket.size > 0 ? 1 : 0;
        continue;
      }
      Gap& gap = apart_.try_emplace(bucket.index, Gap{step.iteration}).first->second;
      gap.exchanges += exchanges ? 1 : 0;
      gap.communications += step.collectives.empty() ? 0 : 1;
      // The parameters may take turns, and an exchange may be applied a turn late.
      if (gap.exchanges > 2 * (parameters + 1) || step.iteration - gap.since > kLongestPeriod) {
        fail(step, bucket, *rank, gap);
      }
    }
  }

  [[nodiscard]] bool apart_since(int iteration) const {
    return std::ranges::any_of(apart_,
                               [&](const auto& entry) { return entry.second.since <= iteration; });
  }

 private:
  struct Gap {
    int since;
    int exchanges = 0;
    int communications = 0;  ///< Iterations with a collective of any size or group.
  };

  static Tensor weights(const Step& step, int rank, int index) {
    return step.ranks[rank].buckets[index].weights.value_or(Tensor());
  }

  /// A rank whose weights differ, if any. Empty after an overflow, since NaNs may differ in bits.
  static std::optional<int> differing_rank(const Step& step, int index) {
    std::optional<int> differing;
    for (int rank = static_cast<int>(step.ranks.size()) - 1; rank >= 0; --rank) {
      const Tensor own = weights(step, rank, index);
      if (std::isinf(own.peak())) {
        return std::nullopt;
      }
      differing = identical(own, weights(step, 0, index)) ? differing : rank;
    }
    return differing;
  }

  [[noreturn]] static void fail(const Step& step, const BucketLayout& bucket, int rank,
                                const Gap& gap) {
    const Tensor first = weights(step, 0, bucket.index);
    const Tensor own = weights(step, rank, bucket.index);
    const std::int64_t element = std::min(first_difference(first, own), first.size() - 1);
    throw Violation(
        {"weights-differ", "the weights differ from rank 0's, and do not come to agree"},
        {rank, bucket.slots.front().name, element},
        Miss{first.values()[element], own.values()[element], 0},
        {fmt::format("they differ in every iteration from {} to {}, and the ranks exchanged data "
                     "in {} of those",
                     gap.since, step.iteration, gap.communications)});
  }

  std::map<int, Gap> apart_;
};

Checker begin_agreement(const RunContext& context) {
  return [simulation = context.simulation, last = context.scenario.iterations - 1,
          weights = WeightAgreement()](const Transition& transition, Tally& tally) mutable {
    if (!has_weights(transition.step)) {
      return check_results(transition, tally);
    }
    weights.add(transition.step, tally);
    while (transition.step.iteration == last && weights.apart_since(last) &&
           simulation != nullptr && !simulation->failed()) {
      const Step later = simulation->step();
      later.fault ? report_fault(*later.fault, tally, "on the way to the next sync, ")
                  : weights.add(later, tally);
    }
  };
}

/// Only the largest size region, since no generated case is that large.
std::vector<Region> agreement_regions(const SearchPlan& plan) {
  std::vector<Region> all = regions_of(plan, {Aspect::size});
  return all.empty() || all.back().aspect != Aspect::size ? std::vector<Region>()
                                                          : std::vector{all.back()};
}

}  // namespace

void register_agreement(std::vector<Property>& all) {
  all.push_back({.name = "agreement",
                 .summary = "All ranks get the same result, bit for bit",
                 .hint =
                     "The replicas will drift apart. Build the result only from what every rank "
                     "received, and never from values or random numbers that only this rank has.",
                 .begin = begin_agreement,
                 .regions = agreement_regions,
                 .canaries = {Canary::one_bit},
                 .position = 30});
}

}  // namespace gradrig
