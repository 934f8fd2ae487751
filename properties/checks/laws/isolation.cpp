#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "properties/traits/measures.hpp"
#include "properties/values/law_run.hpp"
#include "sim/scenario/event_type.hpp"

namespace gradrig {
namespace {

/// Fails if zero gradients give results that later stop. A method that cannot encode zero, or that
/// adds noise, passes because its results never stop.
void check_initial_state(const RunContext& context, const ModelValues& zeros) {
  LawRun run(context, std::vector(context.scenario.ranks, zeros));
  const double invented = peak(run.delivered);
  for (int step = 0, silent = 0; invented > 0 && step < 48; ++step) {
    silent = peak(run.next()) == 0 ? silent + 1 : 0;
    if (silent == 32) {
      throw Violation({"initial-state", "results come out before any gradient has gone in"}, {}, {},
                      {fmt::format("they add up to as much as {:.3g}, and then stop, so some state "
                                   "does not start at zero",
                                   invented)});
    }
  }
}

/// Subtracts the mean, since a level that the whole bucket shares, as in 1-bit SGD, is not a leak.
std::vector<double> centred(std::vector<double> values) {
  const double mean =
      std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
  for (double& value : values) {
    value -= mean;
  }
  return values;
}

/// In the scenario's last step, one rank has no gradient. The result may differ from that for a
/// zero gradient, but not by the previous step's gradient.
void check_missing_gradient(const RunContext& context, Tally& tally) {
  Scenario with_zeros = context.scenario;
  std::ranges::find(with_zeros.events, "unused", &Event::kind)->kind = "zeros";
  Simulation missing(context.scenario, context.subject);
  Simulation zeros(with_zeros, context.subject);
  std::vector<double> earlier;
  Step step;
  Step other;
  while (!missing.done() && !zeros.done()) {
    earlier = step.parameters.empty() ? earlier : mean_gradient(step.parameters.front());
    step = missing.step();
    other = zeros.step();
  }
  if (step.fault || other.fault) {
    return;
  }
  std::vector<double> more = error_in(step.parameters.front());
  add_share(more, error_in(other.parameters.front()), -1);
  if (alike(more, earlier)) {
    throw Violation({"stale", "where a rank has no gradient, an earlier step's is sent again"},
                    {.parameter = step.parameters.front().name});
  }
  ++tally.checked;
}

void check_isolation(const RunContext& context, Tally& tally) {
  const Scenario& scenario = context.scenario;
  if (scenario.has("unused")) {
    return check_missing_gradient(context, tally);
  }
  const ModelValues even = even_gradients(scenario.model, scenario.seed);
  const ModelValues zeros = scaled(even, 0);
  ModelValues gradients = zeros;
  gradients.front() = even.front();
  LawRun run(context, std::vector(scenario.ranks, gradients));
  run.next();
  std::vector<double> given = scaled(gradients, run.steps).front();
  run.gradients.assign(scenario.ranks, zeros);

  // Drain the residual first.
  for (int step = 0, silent = 0; step < 48 && silent < 2; ++step) {
    const ModelValues results = run.next();
    silent = dot(results, results) == 0 ? silent + 1 : 0;
  }
  std::vector<double> unsent = given;
  for (std::size_t i = 0; i < unsent.size(); ++i) {
    unsent[i] -= run.delivered.front()[i];
  }
  const std::vector<double> stray = centred(run.delivered.back());
  if (alike(stray, centred(given)) || alike(stray, centred(unsent))) {
    throw Violation({"leak", "this parameter never had a gradient, and gets another parameter's"},
                    {.parameter = scenario.model.parameters.back().name}, {},
                    {fmt::format("its results follow the gradient of '{}', element by element",
                                 scenario.model.parameters.front().name)});
  }
  check_initial_state(context, zeros);
  tally.checked += dot(run.delivered, run.delivered) > 0 ? 1 : 0;
}

std::vector<Region> isolation_regions(const SearchPlan& plan) {
  std::vector<Region> all = plain_regions(plan);
  // Not for hooks: DDP gives them zeros for an unused parameter, so they cannot tell.
  if (!plan.plain.empty() && !plan.subject.capabilities().kind.empty() &&
      !plan.overrides.skipped_events.contains("unused")) {
    Scenario scenario = plan.plain.back();
    scenario.steady = false;
    scenario.ddp.find_unused_parameters = true;
    add_event(scenario, {"unused", {scenario.iterations++, 0, 0}});
    all.push_back({Aspect::event, "unused", {scenario, plan.subject.name()}});
  }
  return all;
}

}  // namespace

void register_isolation(std::vector<Property>& all) {
  all.push_back(
      {.name = "isolation",
       .summary = "A parameter never gets another's past gradients, or any that were never given",
       .hint = "Keep state by parameter, and not by bucket index or by shape. DDP rebuilds "
               "its buckets after the first iteration, and parameters change places.",
       .begin = law(check_isolation),
       .runs_again = true,
       .regions = isolation_regions,
       .takes_generated_cases = false,
       .position = 210});
}

}  // namespace gradrig
