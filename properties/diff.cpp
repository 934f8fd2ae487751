#include "properties/diff.hpp"

#include <future>

#include "properties/compare_steps.hpp"
#include "sim/collectives/offload.hpp"

namespace gradrig {
namespace {

/// The reference starts each step from the subject's state.
class Restarting final : public StepComparer {
 public:
  Transition step_reference(Simulation& reference, const Transition& checked) override {
    reference.load(checked.saved);
    step_ = reference.step(&checked.step);
    return {checked.saved, step_};
  }

  void compare(const Transition& reference, const Transition& checked,
               Tally& tally) const override {
    compare_steps(reference, checked, tally);
  }

  [[nodiscard]] std::optional<double> sensitivity(const Transition& reference,
                                                  const Transition& checked) const override {
    const auto rejects = [&](Corruption corruption) {
      Step step = checked.step;
      corruption(step);
      Finding finding{nullptr};
      finding.check(0,
                    [&](Tally& tally) { compare_steps(reference, {checked.saved, step}, tally); });
      return finding.failure.has_value();
    };
    if (!rejects({Canary::zeros}) || !rejects({Canary::flipped}) || !rejects({Canary::scaled})) {
      return std::nullopt;
    }
    return smallest_rejected(0.5,
                             [&](double epsilon) { return rejects({Canary::scaled, epsilon}); });
  }

 private:
  Step step_;
};

Diff diff_once(const Scenario& scenario, const Subject& subject, const Subject& reference,
               const ExamineOptions& options) {
  Restarting comparer;
  return diff_with(comparer, scenario, subject, reference, options);
}

void adopt_failure(Finding& finding, const Finding& on_exact_sums) {
  if (on_exact_sums.failure) {
    finding.failure = on_exact_sums.failure;
    finding.failure->violation.details.emplace_back(
        "rounding hides this in the given gradients; it shows with --pattern exact-sums");
  }
}

}  // namespace

Verdict Diff::verdict() const {
  if (reference.failed() || checked.failed()) {
    return Verdict::fail;
  }
  const bool shows_little = !sensitivity || ended_in_warm_up;
  return backend.verdict() == Verdict::pass && shows_little ? Verdict::inconclusive
                                                            : backend.verdict();
}

Diff diff_with(StepComparer& comparer, const Scenario& scenario, const Subject& subject,
               const Subject& reference, const ExamineOptions& options) {
  Simulation checked(scenario, subject, {.threads = options.threads});
  Simulation expected(scenario, reference, {.threads = options.threads});
  Selection one_run = options.properties;
  std::erase_if(one_run, [](const Property* property) { return property->runs_again; });
  CheckerSet of_reference({scenario, reference}, one_run, expected);
  CheckerSet of_checked({scenario, subject}, one_run, checked);
  Diff result{.reference = {}, .checked = {}, .backend = {&property_named("backend")}, .steps = {}};
  // A user's own properties may need the interpreter, so it is the comparison that goes aside.
  const bool is_worth_a_thread = options.threads > 1 && scenario.model.size() >= kWorthThreads;

  std::vector<RankState> before(scenario.ranks);
  bool measured_compressed = false;
  while (!checked.done() && !expected.done()) {
    Step step = checked.step();
    const Transition actual(before, step);
    const Transition due = comparer.step_reference(expected, actual);
    const auto compare = [&](Tally& total) {
      // A Transition remembers what it has worked out, so each thread has its own.
      const Transition own_due(due.saved, due.step);
      const Transition own_actual(before, step);
      Tally tally;
      if (&subject != &reference) {
        comparer.compare(own_due, own_actual, tally);
      }
      result.steps.push_back(tally);
      total += tally;
      // A warm-up's sensitivity says nothing of the steps after it.
      const bool compressed = compresses(due.step);
      if (tally.checked > 0 && (compressed ? !result.sensitivity || !measured_compressed
                                           : !result.sensitivity && !measured_compressed)) {
        result.sensitivity = comparer.sensitivity(own_due, own_actual);
        measured_compressed = compressed;
      }
    };
    std::future<void> compared =
        std::async(is_worth_a_thread ? std::launch::async : std::launch::deferred,
                   [&] { result.backend.check(step.iteration, compare); });
    of_reference.observe(due);
    of_checked.observe(actual);
    result.figures.add(scenario, actual);
    compared.get();
    options.on_step(step);
    before = take_states(step);
  }
  result.reference = std::move(of_reference.examination);
  result.checked = std::move(of_checked.examination);
  return result;
}

Diff diff(const Scenario& scenario, const Subject& subject, const Subject& reference,
          const ExamineOptions& options) {
  Diff result = diff_once(scenario, subject, reference, options);
  if (result.verdict() == Verdict::fail || &subject == &reference || scenario.ranks <= 4 ||
      result.sensitivity.value_or(1) < 0.01) {
    return result;
  }
  Scenario exact = scenario;
  exact.trace.reset();
  exact.events.clear();
  exact.pattern = Pattern::exact_sums;
  const Diff sharp = diff_once(exact, subject, reference, {options.threads, options.properties});
  for (std::size_t i = 0; i < result.checked.findings.size(); ++i) {
    adopt_failure(result.reference.findings[i], sharp.reference.findings[i]);
    adopt_failure(result.checked.findings[i], sharp.checked.findings[i]);
  }
  adopt_failure(result.backend, sharp.backend);
  if (sharp.sensitivity.value_or(1) < result.sensitivity.value_or(1)) {
    result.sensitivity = sharp.sensitivity;
  }
  return result;
}

}  // namespace gradrig
