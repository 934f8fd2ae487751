#include <fmt/format.h>

#include <algorithm>

#include "properties/law_run.hpp"
#include "properties/state/feedback_form.hpp"

namespace gradrig {
namespace {

/// With error feedback a value that has waited is sent at about the size that it has grown to. So
/// an element that is owed many times the largest result has been passed over, not just delayed.
void check_starvation(const RunContext& context, Tally& tally) {
  const Capabilities capabilities = context.subject.capabilities();
  if (capabilities.has_contract || !capabilities.expected.error_feedback) {
    return;  // With a contract, `delivery` bounds the residual itself.
  }
  const Scenario& scenario = context.scenario;
  const ModelValues gradients = even_gradients(scenario.model, scenario.seed);
  LawRun run(context, std::vector(scenario.ranks, gradients));
  const ModelValues before = run.delivered;
  double largest = 0;
  for (int step = 1; step <= 160; ++step) {
    largest = std::max(largest, peak(run.next()));
    std::optional<Where> waiting;
    for (std::size_t id = 0; id < gradients.size() && !waiting; ++id) {
      const auto found =
          std::ranges::mismatch(run.delivered[id], before[id], std::not_equal_to()).in1;
      if (found != run.delivered[id].end()) {
        waiting = {{}, scenario.model.parameters[id].name, found - run.delivered[id].begin()};
      }
    }
    if (!waiting) {
      ++tally.checked;
      return;
    }
    if (step >= 64 && largest > 0 && step > 8 * scenario.ranks * largest) {
      if (feedback_form(context.subject, scenario).estimates) {
        return;  // Its results do not grow as they wait.
      }
      throw Violation({"never-sent", "this element is never sent, though others are"}, *waiting, {},
                      {fmt::format("after {0} steps of the same gradients it is owed at least {0}, "
                                   "and no result has been larger than {1:.3g}",
                                   step, largest)});
    }
    if (8 * scenario.ranks * largest >= 160) {
      return;  // The residual is at work, and too slow to wait for.
    }
  }
}

}  // namespace

void register_starvation(std::vector<Property>& all) {
  all.push_back(
      {.name = "starvation",
       .summary = "With error feedback and the same gradient at every step, every element is sent "
                  "in the end",
       .hint = "Check that the residual is the gradient plus the old residual, minus what was "
               "sent, and that no element is left out of the choice.",
       .begin = law(check_starvation),
       .runs_again = true,
       .is_law = true,
       .position = 220});
}

}  // namespace gradrig
