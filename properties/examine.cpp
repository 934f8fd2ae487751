#include "properties/examine.hpp"

#include <algorithm>

#include "properties/checks/backend.hpp"
#include "sim/base/text.hpp"

namespace gradrig {
namespace {

/// A trial's judges, and what they have found.
class CheckerSet {
 public:
  CheckerSet(const RunContext& context, const Selection& properties, const Simulation& simulation)
      : examination{{std::string(simulation.transport())}, {}} {
    for (const Property* property : properties) {
      examination.findings.push_back({property});
      checkers_.push_back(property->begin(context));
    }
  }

  void observe(const Transition& transition) {
    examination.run.add(transition.step);
    for (std::size_t i = 0; i < checkers_.size(); ++i) {
      if (checkers_[i]) {
        examination.findings[i].judge(transition.step.iteration,
                                      [&](Tally& tally) { checkers_[i](transition, tally); });
      }
    }
  }

  [[nodiscard]] bool all_failed() const {
    return std::ranges::all_of(examination.findings,
                               [](const Finding& finding) { return finding.failure.has_value(); });
  }

  Examination examination;

 private:
  std::vector<Checker> checkers_;
};

std::vector<RankState> take_states(Step& step) {
  std::vector<RankState> states;
  states.reserve(step.ranks.size());
  for (RankRecord& rank : step.ranks) {
    states.push_back(std::move(rank.state));
  }
  return states;
}

}  // namespace

bool Examination::failed() const {
  return std::ranges::any_of(findings,
                             [](const Finding& finding) { return finding.failure.has_value(); });
}

const Finding& Examination::operator[](std::string_view property) const {
  const auto found = std::ranges::find(
      findings, property, [](const Finding& finding) { return finding.property->name; });
  if (found == findings.end()) {
    throw InputError(quote(property) + " was not judged");
  }
  return *found;
}

Examination examine(const Scenario& scenario, const Subject& subject,
                    const ExamineOptions& options) {
  Simulation simulation(scenario, subject, Detail::everything, options.threads);
  CheckerSet checkers({scenario, subject, options.reference, options.threads, &simulation},
                      options.properties, simulation);
  std::vector<RankState> before(scenario.ranks);
  while (!simulation.done() && !checkers.all_failed() &&
         (options.interruption == nullptr || !*options.interruption)) {
    Step step = simulation.step();
    checkers.observe({before, step});
    if (options.keeps_residual_norms) {
      add_residual_norms(checkers.examination.residuals, step);
    }
    options.on_step(step);
    before = take_states(step);
  }
  return std::move(checkers.examination);
}

Verdict Diff::verdict() const {
  return reference.failed() || checked.failed() ? Verdict::fail : backend.verdict();
}

Diff diff(const Scenario& scenario, const Subject& subject, const Backend& reference_backend,
          const ExamineOptions& options) {
  Simulation checked(scenario, subject, Detail::everything, options.threads);
  Simulation reference(scenario, {reference_backend, subject.hook_spec}, Detail::everything,
                       options.threads);
  Selection one_run = options.properties;
  std::erase_if(one_run, [](const Property* property) { return property->runs_again; });
  const Subject on_reference{reference_backend, subject.hook_spec};
  CheckerSet of_reference({scenario, on_reference}, one_run, reference);
  CheckerSet of_checked({scenario, subject}, one_run, checked);
  Diff result{.reference = {}, .checked = {}, .backend = {&property_named("backend")}, .steps = {}};

  std::vector<RankState> before(scenario.ranks);
  while (!checked.done() && !reference.done()) {
    Step step = checked.step();
    reference.load(before);
    const Step reference_step = reference.step(&step);
    const Transition expected(before, reference_step);
    const Transition actual(before, step);
    of_reference.observe(expected);
    of_checked.observe(actual);
    result.backend.judge(step.iteration, [&](Tally& total) {
      Tally tally;
      compare_steps(expected, actual, tally);
      result.steps.push_back(tally);
      total += tally;
    });
    result.figures.add(scenario, actual);
    options.on_step(step);
    before = take_states(step);
  }
  result.reference = std::move(of_reference.examination);
  result.checked = std::move(of_checked.examination);
  return result;
}

}  // namespace gradrig
