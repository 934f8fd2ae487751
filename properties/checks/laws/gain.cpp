#include <fmt/format.h>

#include <algorithm>

#include "properties/faults.hpp"
#include "properties/values/multiples.hpp"

namespace gradrig {
namespace {

/// With four times the ranks, a wrong divisor gives 4 or 1/4. Clipping by the root of the ranks, as
/// DGC does, gives 1/2.
constexpr double kMostGainRatio = 2.5;
/// With this many sent values, random selection stays nine standard deviations from that ratio.
constexpr std::int64_t kFewestSentValues = 200;
constexpr int kMostRanks = 64;
/// A mean has a gain of 1, or somewhat less once it is compressed.
constexpr double kMostGainOfMean = 1.25;
constexpr int kSteps = 16;

struct Gain {
  void add(const ModelValues& results, const ModelValues& gradients) {
    along += dot(results, gradients);
    for (const std::vector<double>& parameter : results) {
      values += std::ssize(parameter) - std::ranges::count(parameter, 0);
    }
  }

  double along = 0;
  std::int64_t values = 0;
};

/// The gain on 4 * `ranks` divided by the gain on `ranks`. Empty if the results are zero or have
/// the wrong sign, which `direction` judges.
std::optional<double> gain_ratio(const RunContext& context, int ranks, double size) {
  const ModelValues gradients =
      scaled(even_gradients(context.scenario.model, context.scenario.seed), size);
  LawRun few(context, std::vector(ranks, gradients));
  LawRun many(context, std::vector(std::size_t{4} * ranks, gradients));
  few.longest_period = many.longest_period = kLongestPeriod;
  const int first = few.steps;
  Gain of_few;
  Gain of_many;
  for (int step = 1; step <= 256; ++step) {
    of_few.add(few.next(), gradients);
    of_many.add(many.next(), gradients);
    const std::int64_t values = std::min(of_few.values, of_many.values);
    if (few.steps >= first + kSteps && (values == 0 || values >= kFewestSentValues)) {
      return values > 0 && of_few.along > 0 ? std::optional(of_many.along / of_few.along)
                                            : std::nullopt;
    }
  }
  throw UnusableRun();
}

void require_same_gain(const RunContext& context, int ranks, Tally& tally) {
  const std::optional<double> ratio = gain_ratio(context, ranks, 1);
  if (!ratio) {
    return;
  }
  const auto fits = [](std::optional<double> value) {
    return value >= 1 / kMostGainRatio && value <= kMostGainRatio;
  };
  // Integer codes that must not wrap in the sum saturate sooner with more ranks, so retry with
  // smaller gradients. A wrong divisor shows at every size.
  const bool saturates = *ratio < 1 / kMostGainRatio && (fits(gain_ratio(context, ranks, 0x1p-4)) ||
                                                         fits(gain_ratio(context, ranks, 0x1p-8)));
  if (!fits(ratio) && !saturates) {
    throw Violation(
        {"depends-on-ranks", "the size of the result depends on the number of ranks"}, {}, {},
        {fmt::format("with the same gradients on every rank, the result is {:.3g} times as "
                     "large on {} ranks as on {}",
                     *ratio, 4 * ranks, ranks)});
  }
  ++tally.checked;
}

/// For a subject that runs on only one rank count. Momentum or lossy compression can give any gain,
/// so a gain that a wrong divisor could also explain is inconclusive.
void require_gain_of_a_mean(const RunContext& context, Tally& tally) {
  const int ranks = context.scenario.ranks;
  const ModelValues gradients = even_gradients(context.scenario.model, context.scenario.seed);
  LawRun run(context, std::vector(ranks, gradients));
  double gain = 0;
  for (int step = 0; step < kSteps; ++step) {
    gain += dot(run.next(), gradients) / dot(gradients, gradients) / kSteps;
  }
  if (gain <= kMostGainOfMean && gain * ranks > kMostGainOfMean) {
    ++tally.checked;
  } else {
    ++tally.inconclusive;
    tally.warning = fmt::format(
        "on {} ranks the result is {:.3g} times the mean, and the hook runs on no other number; if "
        "that is meant, give --skip gain",
        ranks, gain);
  }
}

/// Tries 2 ranks, then the scenario's count: a subject may need that count, or a multiple of it.
void compare_rank_counts(const RunContext& context, Tally& tally) {
  std::vector<int> counts{2};
  if (const int own = context.scenario.ranks; own > 2 && 4 * own <= kMostRanks) {
    counts.push_back(own);
  }
  std::optional<Violation> fault;
  bool compared = false;
  for (const int ranks : counts) {
    try {
      require_same_gain(context, ranks, tally);
      compared = true;
      break;
    } catch (const UnsupportedError&) {
      continue;
    } catch (const Violation& violation) {
      if (!is_code_of_fault(violation.code)) {
        throw;
      }
      fault = fault.value_or(violation);
    }
  }
  if (fault && !context.ranks_are_given) {
    throw Violation(*fault);
  }
  if (!compared && context.scenario.ranks > 1) {
    require_gain_of_a_mean(context, tally);
  }
}

void check_gain(const RunContext& context, Tally& tally) {
  if (context.scenario.steady) {
    compare_rank_counts(context, tally);
  }
  if (context.subject.capabilities().kind != "optimizer") {
    check_multiples(context, tally);
  }
}

Checker begin_gain(const RunContext& context) {
  const Scenario& scenario = context.scenario;
  Checker at_end = law(check_gain)(context);
  if (scenario.steady || !scenario.events.empty() ||
      context.subject.capabilities().kind == "optimizer") {
    return at_end;
  }
  return [at_end, each_step = begin_odd_steps()](const Transition& transition, Tally& tally) {
    each_step(transition, tally);
    at_end(transition, tally);
  };
}

std::vector<Region> gain_regions(const SearchPlan& plan) {
  const Capabilities capabilities = plan.subject.capabilities();
  if (capabilities.has_contract) {
    return {};  // A contract bounds the result for each rank count, which is stronger.
  }
  if (capabilities.kind == "optimizer") {
    return regions_of(plan, {Aspect::dtype});
  }
  std::vector<Region> all = regions_of(plan, {Aspect::dtype, Aspect::shape, Aspect::size,
                                              Aspect::ranks, Aspect::steps, Aspect::event});
  // A hook may divide by all ranks, or by those that have not joined.
  std::erase_if(all, [](const Region& region) { return region.value.scenario.has("join"); });
  return all;
}

}  // namespace

void register_gain(std::vector<Property>& all) {
  all.push_back(
      {.name = "gain",
       .summary = "The size of the result does not depend on the number of ranks, and a result "
                  "that is a multiple of the mean is the mean",
       .hint = "With a hook, DDP does not divide by the number of ranks. Check that the "
               "hook does so exactly once, and that decoding uses the scale that encoding did.",
       .begin = begin_gain,
       .runs_again = true,
       .regions = gain_regions,
       .takes_generated_cases = false,
       .position = 180});
}

}  // namespace gradrig
