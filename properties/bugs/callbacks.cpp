#include "properties/bugs/entries.hpp"
#include "reference/powersgd/powersgd.hpp"

// Faults that show only when buckets overlap.

namespace gradrig::bugs {
namespace {

/// Issues each bucket's next all-reduce as soon as its last one is done.
class TakesNoTurns : public reference::PowerSgd {
 public:
  using PowerSgd::PowerSgd;

 private:
  [[nodiscard]] bool takes_turns() const override { return false; }
};

/// Like TakesNoTurns, but also blocks on that all-reduce inside the callback.
class WaitsInCallbacks final : public TakesNoTurns {
 public:
  using TakesNoTurns::TakesNoTurns;

 private:
  Work wait_for(Work work) const override { return blocking(work); }
};

/// Three equal matrices, each in its own bucket.
Scenario overlapped(int ranks, int workers) {
  Scenario scenario =
      scenario_of({{"a", {8, 8}}, {"b", {8, 8}}, {"c", {8, 8}}}, 8, {.bucket_cap_mb = 0});
  scenario.ranks = ranks;
  scenario.schedule = Schedule::overlapped;
  scenario.workers = workers;
  return scenario;
}

}  // namespace

std::vector<Bug> callback_bugs() {
  return {
      {.name = "callback-order-race",
       .summary = "One bucket's second all-reduce pairs with another bucket's first",
       .report = "",
       .causes =
           {"Collectives pair up by order of issue, and callbacks issue theirs whenever their "
            "threads get to run. With several buckets in flight, the ranks' orders differ. If the "
            "lengths are equal, as here, a real back end adds unrelated factors and says nothing."},
       .remedy = "Let a bucket start its collectives only when the earlier buckets are done.",
       .base = "powersgd",
       .options = {{"start_iter", "2"}},
       .plant = replace_by<TakesNoTurns, Grouping::per_parameter>,
       .scenario = overlapped(2, 8),
       .pytorch_hook = "torch-powersgd:start_iter=2"},

      {.name = "callback-blocks-workers",
       .summary = "Callbacks wait for collectives that need the very threads they are holding",
       .report = "",
       .causes = {"Gloo runs collectives and their callbacks on the same two threads. Once two "
                  "buckets' callbacks each wait for an all-reduce, no thread is left to carry "
                  "either out. It needs no second rank."},
       .remedy = "Chain a further callback in place of waiting, and take turns.",
       .base = "powersgd",
       .options = {{"start_iter", "2"}},
       .plant = replace_by<WaitsInCallbacks, Grouping::per_parameter>,
       .scenario = overlapped(1, 2),
       .pytorch_hook = "torch-powersgd:start_iter=2"},
  };
}

}  // namespace gradrig::bugs
