#include <map>

#include "properties/property.hpp"
#include "properties/rerun.hpp"
#include "sim/step/comparison.hpp"

namespace gradrig {
namespace {

/// Fewer draws than this could repeat by chance in a 16-bit dtype.
constexpr std::int64_t kFewestDraws = 8;

/// `latest` holds each bucket's draws from the step before.
void check_shared_draws(const BucketStep& bucket, std::map<int, Tensor>& latest) {
  const std::string& name = bucket.guarantees().shared_draws;
  const auto draws_of = [&](int rank) {
    const ByName<Tensor>& evidence = bucket.record(rank).evidence;
    const auto found = evidence.find(name);
    return found == evidence.end() ? Tensor() : found->second;
  };
  const Tensor draws = draws_of(0);
  for (int rank = 1; rank < bucket.ranks(); ++rank) {
    if (!identical(draws, draws_of(rank))) {
      throw Violation(
          {"draws-not-shared", "the draws that all ranks should share differ from rank 0's"},
          {rank});
    }
  }
  const Tensor earlier = std::exchange(latest[bucket.layout().index], draws);
  if (draws.size() >= kFewestDraws && identical(draws, earlier)) {
    throw Violation({"draws-repeat", "the shared draws are the same as in the step before"},
                    {.parameter = bucket.layout().slots.front().name});
  }
}

Checker begin_determinism(const RunContext& context) {
  return [rerun = Rerun(context, context.scenario, "the same scenario runs again"),
          latest = std::map<int, Tensor>()](const Transition& transition, Tally& tally) mutable {
    rerun(transition, tally);
    for (const BucketStep& bucket : transition.buckets) {
      if (!bucket.guarantees().shared_draws.empty()) {
        check_shared_draws(bucket, latest);
      }
    }
  };
}

}  // namespace

void register_determinism(std::vector<Property>& all) {
  all.push_back({.name = "determinism",
                 .summary = "Running a case again gives the same result, and shared random numbers "
                            "are shared and new at each step",
                 .hint = "Look for memory that is read before it is written, a seed that comes "
                         "from the clock or the machine, or a seed that never advances.",
                 .begin = begin_determinism,
                 .runs_again = true,
                 .canaries = {Canary::one_bit},
                 .position = 70});
}

}  // namespace gradrig
