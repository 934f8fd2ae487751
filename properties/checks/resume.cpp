#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "properties/faults.hpp"
#include "properties/rerun.hpp"
#include "sim/base/text.hpp"
#include "sim/step/rounding.hpp"

namespace gradrig {
namespace {

void require_loaded(int rank, const Snapshot& saved, const Snapshot& loaded) {
  const auto fail = [&](const std::string& name) {
    throw Violation(
        {"state-not-restored", fmt::format("{} does not come back as it was saved", quote(name))},
        {rank});
  };
  for (const auto& [name, tensor] : saved.tensors) {
    const auto found = loaded.tensors.find(name);
    if (found == loaded.tensors.end() || !identical(found->second, tensor)) {
      fail(name);
    }
  }
  for (const auto& [name, count] : saved.counters) {
    const auto found = loaded.counters.find(name);
    if (found == loaded.counters.end() || found->second != count) {
      fail(name);
    }
  }
}

std::map<int, Tensor> results_by_id(const Step& step) {
  std::map<int, Tensor> results;
  for (const BucketLayout& bucket : *step.layout) {
    const Tensor& result = step.ranks.front().buckets[bucket.index].result;
    for (const Slot& slot : bucket.slots) {
      if (!step.fault && result.size() == bucket.size) {
        results[slot.id] = result.slice(slot.offset, slot.size);
      }
    }
  }
  return results;
}

/// Another layout sums in another order, and the contract's headroom covers any scaling of the sum.
void compare_slot(const BucketStep& bucket, std::size_t number, const Tensor& uninterrupted,
                  Tally& tally) {
  const Slot& slot = bucket.layout().slots[number];
  const std::vector<double> expected = uninterrupted.values();
  const std::vector<double> actual = bucket.result(0, slot).values();
  const MeanBound of_mean(bucket, number);
  const Rounding of_result = Rounding::of(bucket.layout().dtype, 2) + casts_out(bucket);
  Means means(bucket.ranks(), 0, actual.size());
  means.add_inputs(bucket, slot);
  for (std::size_t i = 0; i < actual.size(); ++i) {
    tally.require_near({"result-differs", "the result differs from the uninterrupted run's"},
                       {0, slot.name, i}, expected[i], actual[i],
                       2 * ((bucket.guarantees().headroom * of_mean.at(means[i])) +
                            of_result.at(std::abs(expected[i]))));
  }
}

void compare_with_uninterrupted(const Transition& transition, const Step& uninterrupted,
                                Tally& tally) {
  // A race between buckets in flight depends on timing, and says nothing about the resume.
  const std::optional<Fault>& fault = transition.step.fault;
  if (fault && !is_of_collectives(*fault) && !uninterrupted.fault) {
    report_fault(*fault, tally, "only after a resume, ");
  }
  const std::map<int, Tensor> results = results_by_id(uninterrupted);
  for (const BucketStep& bucket : transition.buckets) {
    const std::vector<Slot>& slots = bucket.layout().slots;
    for (std::size_t i = 0;
         i < slots.size() && !bucket.guarantees().depends_on_layout && !bucket.may_overflow();
         ++i) {
      if (const auto found = results.find(slots[i].id); found != results.end()) {
        compare_slot(bucket, i, found->second, tally);
      }
    }
  }
}

// Two extra runs are compared with the subject's. One has the same layouts but never reloads its
// hooks, and must give the same bits throughout. The other is never interrupted. One rounding
// difference can make it diverge, so it is compared only at the first resume.
Checker begin_resume(const RunContext& context) {
  if (!context.scenario.has("resume")) {
    return {};
  }
  const Rerun kept_alive(context, context.scenario,
                         "the hook is kept alive in place of being saved and loaded", false);
  Scenario calm = context.scenario;
  std::erase_if(calm.events, [](const Event& event) { return event.kind == "resume"; });
  auto uninterrupted = std::make_shared<Simulation>(std::move(calm), context.subject,
                                                    RunOptions{Detail::bare, context.threads});

  return [kept_alive, uninterrupted](const Transition& transition, Tally& tally) mutable {
    const Step& step = transition.step;
    for (int rank = 0; step.resumed && !step.fault && rank < std::ssize(step.ranks); ++rank) {
      require_loaded(rank, transition.saved[rank], step.ranks[rank].loaded);
    }
    kept_alive(transition, tally);
    if (uninterrupted && !uninterrupted->done()) {
      const Step other = uninterrupted->step(&step);
      if (step.resumed) {
        compare_with_uninterrupted(transition, other, tally);
        uninterrupted.reset();
      }
    }
  };
}

}  // namespace

void register_resume(std::vector<Property>& all) {
  all.push_back({.name = "resume",
                 .summary = "After a checkpoint is loaded into a fresh DDP, the results are those "
                            "of an uninterrupted run",
                 .hint = "Check that everything the hook remembers is in its saved state, and that "
                         "each rank loads its own state and not rank 0's.",
                 .begin = begin_resume,
                 .runs_again = true,
                 .is_worth_another_run = [](const Scenario&, bool is_first_case,
                                            std::int64_t) { return is_first_case; },
                 .canaries = {Canary::one_bit},
                 .position = 110});
}

}  // namespace gradrig
