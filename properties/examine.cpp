#include "properties/examine.hpp"

#include <algorithm>

#include "properties/checks/backend.hpp"
#include "sim/base/text.hpp"

namespace gradrig {
namespace {

/// A run's checkers, and what they have found.
class CheckerSet {
 public:
  CheckerSet(const RunContext& context, const Selection& properties, const Simulation& simulation,
             bool checks_laws = false)
      : examination{{simulation.transport()}, {}} {
    const Observables shown = context.subject.capabilities().shows;
    for (const Property* property : properties) {
      examination.findings.push_back({property});
      const bool applies = shown.include(property->needs) && (checks_laws || !property->is_law);
      checkers_.push_back(applies ? property->begin(context) : Checker());
    }
  }

  void observe(const Transition& transition) {
    examination.run.add(transition.step);
    for (std::size_t i = 0; i < checkers_.size(); ++i) {
      if (checkers_[i]) {
        examination.findings[i].check(transition.step.iteration,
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
  const auto found = std::ranges::find(findings, property, [](const Finding& finding) {
    return std::string_view(finding.property->name);
  });
  if (found == findings.end()) {
    throw InputError(quote(property) + " was not checked");
  }
  return *found;
}

Examination examine(const Scenario& scenario, const Subject& subject,
                    const ExamineOptions& options) {
  Simulation simulation(scenario, subject, {.threads = options.threads});
  CheckerSet checkers({scenario, subject, options.threads, &simulation}, options.properties,
                      simulation, options.checks_laws);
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

Diff diff(const Scenario& scenario, const Subject& subject, const Subject& on_reference,
          const ExamineOptions& options) {
  Simulation checked(scenario, subject, {.threads = options.threads});
  Simulation reference(scenario, on_reference, {.threads = options.threads});
  Selection one_run = options.properties;
  std::erase_if(one_run, [](const Property* property) { return property->runs_again; });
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
    result.backend.check(step.iteration, [&](Tally& total) {
      Tally tally;
      if (&subject != &on_reference) {
        compare_steps(expected, actual, tally);
      }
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
