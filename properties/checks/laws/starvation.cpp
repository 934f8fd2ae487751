#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "properties/state/feedback_form.hpp"
#include "properties/values/law_run.hpp"
#include "sim/base/vectors.hpp"

namespace gradrig {
namespace {

/// The norm of what the first parameter has not delivered after `steps` steps of `gradients`. 0 if
/// it is within rounding.
double unsent(const LawRun& run, const ModelValues& gradients, int steps) {
  const std::vector<double> given = scaled(gradients, steps).front();
  const double owed = distance(given, run.delivered.front());
  return owed > run.rounding * norm(given) ? owed : 0;
}

/// The norm that gradients of this size leave unsent. 0 if zero gradients then flush any of it.
double left_behind(const RunContext& context, double size) {
  const Scenario& scenario = context.scenario;
  const ModelValues gradients = scaled(even_gradients(scenario.model, scenario.seed), size);
  LawRun run(context, std::vector(scenario.ranks, gradients));
  const double owed = peak(run.delivered) > 0 ? unsent(run, gradients, run.steps) : 0;
  run.gradients.assign(scenario.ranks, scaled(gradients, 0));
  for (int step = 0; step < 64 && owed > 0; ++step) {
    if (peak(run.next()) > 0) {
      return 0;
    }
  }
  return owed;
}

/// Whether later results are the same, whichever sign the unsent part of earlier gradients had.
bool forgets(const RunContext& context) {
  const Scenario& scenario = context.scenario;
  ModelValues gradients = even_gradients(scenario.model, scenario.seed);
  for (std::size_t i = 0; i < gradients.front().size(); ++i) {
    gradients.front()[i] = std::ldexp(gradients.front()[i], 3 - static_cast<int>(i % 12));
  }
  LawRun first(context, std::vector(scenario.ranks, gradients));
  LawRun second(context, std::vector(scenario.ranks, scaled(gradients, -1)));
  bool same = unsent(first, gradients, first.steps) > 0 && peak(first.delivered) > 0;
  second.gradients = first.gradients;
  bool sends = false;
  for (int step = 0; step < 64 && same; ++step) {
    const ModelValues results = first.next();
    same = results == second.next();
    sends = sends || peak({results.front()}) > 0;
  }
  return same && sends;
}

/// Finds a residual that is stored but never added, which still passes `conservation`. A fixed grid
/// keeps a remainder too, but that does not grow with the gradients, and affects later results.
void check_residual_is_used(const RunContext& context) {
  const double small = left_behind(context, 4);
  const bool grows = small > 0 && left_behind(context, 64) > 8 * small;
  if (grows || forgets(context)) {
    throw Violation({"residual-unused", "what is not sent has no effect on later results"},
                    {.parameter = context.scenario.model.parameters.front().name});
  }
}

/// With error feedback, a delayed value is sent at about its accumulated size. So an element whose
/// residual is many times the largest result is being skipped, not just delayed.
void check_every_element_is_sent(const RunContext& context, Tally& tally) {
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
        return;  // With estimates, as in EF21, delayed values do not accumulate.
      }
      throw Violation({"never-sent", "this element is never sent, though others are"}, *waiting, {},
                      {fmt::format("after {0} steps of the same gradients it is owed at least {0}, "
                                   "and no result has been larger than {1:.3g}",
                                   step, largest)});
    }
    if (8 * scenario.ranks * largest >= 160) {
      return;  // The residual is in use, but too slow to wait for.
    }
  }
}

void check_starvation(const RunContext& context, Tally& tally) {
  if (!context.subject.capabilities().expected.error_feedback) {
    return;
  }
  check_every_element_is_sent(context, tally);
  try {
    check_residual_is_used(context);
  } catch (const UnusableRun&) {
    return;  // A NaN from zeros is for `finite` to report.
  }
}

std::vector<Region> starvation_regions(const SearchPlan& plan) {
  if (!plan.subject.capabilities().expected.error_feedback && !plan.apparent.error_feedback) {
    return {};
  }
  std::vector<Region> all = black_box_regions(plan);
  for (Region& region : all) {
    region.value.apparent =
        plan.apparent.error_feedback ? std::optional(plan.apparent) : std::nullopt;
  }
  return all;
}

}  // namespace

void register_starvation(std::vector<Property>& all) {
  all.push_back(
      {.name = "starvation",
       .summary = "With error feedback and the same gradient at every step, every element is sent "
                  "in the end",
       .hint = "Check that the residual is the gradient plus the old residual, minus what was "
               "sent, that it is added before compressing, and that no element is left out of the "
               "choice.",
       .begin = law(check_starvation),
       .runs_again = true,
       .regions = starvation_regions,
       .takes_generated_cases = false,
       .position = 220});
}

}  // namespace gradrig
