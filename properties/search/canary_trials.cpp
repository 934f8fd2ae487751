#include "properties/search/canary_trials.hpp"

#include <fmt/format.h>

#include "properties/faults.hpp"

namespace gradrig {
namespace {

/// Replays steps that were recorded from the subject.
class RecordedSubject final : public ForwardingSubject {
 public:
  RecordedSubject(const Subject& inner, const std::vector<Step>& steps)
      : ForwardingSubject(inner), steps_(steps) {}

  [[nodiscard]] std::unique_ptr<Run> start(const Scenario& /*scenario*/,
                                           const RunOptions& /*options*/) const override {
    return std::make_unique<RecordedRun>(steps_);
  }

 private:
  struct RecordedRun final : Run {
    explicit RecordedRun(const std::vector<Step>& steps) : steps(steps) {}
    Step next(const StepInput& input) override {
      Step step = steps.at(input.iteration);
      step.guarantees.clear();
      return step;
    }

    const std::vector<Step>& steps;
  };

  const std::vector<Step>& steps_;
};

class Trials {
 public:
  Trials(const Property& property, CaseRunner& runner) : property_(property), runner_(runner) {}

  /// Returns whether the canary applied to any case.
  bool try_canary(Canary canary, const std::vector<AcceptedCase>& cases) {
    bool applied = false;
    // Compressed steps come first. A property such as exactness judges only the others.
    for (const bool only_compressed : {true, false}) {
      for (const AcceptedCase& accepted : cases) {
        Corruption corruption{.canary = canary, .only_compressed = only_compressed};
        const std::optional<int> iteration =
            only_compressed && !accepted.compressed ? std::nullopt : rejects(accepted, corruption);
        applied = applied || corruption.applied;
        if (!iteration) {
          continue;
        }
        report.rejected.insert(canary);
        if (only_compressed) {
          report.rejected_compressed.insert(canary);
        }
        return true;
      }
    }
    return applied;
  }

  /// Measures in the coarsest dtype in which a halved result is rejected.
  void measure_sensitivity(std::vector<AcceptedCase> cases) {
    const auto roundoff = [](const AcceptedCase& accepted) {
      double finest = 1;
      for (const Parameter& parameter : accepted.value.scenario.model.parameters) {
        finest = std::min(finest, traits(parameter.dtype).roundoff);
      }
      return finest;
    };
    std::ranges::stable_sort(cases, std::greater(), roundoff);
    const bool only_compressed = report.rejected_compressed.contains(Canary::scaled);
    int left = runner_.interpreted() ? 1 : 3;
    for (auto one = cases.begin(); one != cases.end() && left > 0; ++one) {
      if (report.sensitivity && roundoff(*one) < roundoff(one[-1])) {
        break;
      }
      Corruption corruption{.canary = Canary::scaled, .only_compressed = only_compressed};
      if (const std::optional<int> iteration =
              only_compressed && !one->compressed ? std::nullopt : rejects(*one, corruption)) {
        bisect(*one, corruption, *iteration);
        --left;
      }
    }
  }

  CanaryReport report;

 private:
  /// The iteration in which the property fails, if it does.
  std::optional<int> rejects(const AcceptedCase& accepted, Corruption& corruption) const {
    const std::shared_ptr<const Subject> own = accepted.value.subject(runner_.subject());
    const RecordedSubject recorded(*own, accepted.steps);
    const std::optional<Failure> failure =
        runner_(accepted.value,
                {.properties = {&property_}, .corruption = &corruption, .stops_early = true},
                accepted.steps.empty() ? nullptr : &recorded)
            .findings.front()
            .failure;
    if (failure && is_code_of_fault(failure->violation.code)) {
      throw FaultError({.message = failure->violation.what()});
    }
    return failure && corruption.applied ? std::optional(failure->iteration) : std::nullopt;
  }

  void bisect(const AcceptedCase& accepted, Corruption corruption, int iteration) {
    // Cut the later steps, since each accepted error would cost the whole run.
    AcceptedCase shorter{accepted.value};
    shorter.value.scenario.iterations = iteration + 1;
    const bool cuts = !accepted.value.scenario.steady && is_valid(shorter.value.scenario);
    report.sensitivity = smallest_rejected(report.sensitivity.value_or(0.5), [&](double epsilon) {
      corruption.epsilon = epsilon;
      return rejects(cuts ? shorter : accepted, corruption).has_value();
    });
    report.sensitivity_is_of_compressed = corruption.only_compressed;
  }

  const Property& property_;
  CaseRunner& runner_;
};

/// Empty unless rounding explains it in every case.
std::string wide_bound_in(const std::vector<AcceptedCase>& cases) {
  const auto share = [](const AcceptedCase& accepted) {
    const Scenario& scenario = accepted.value.scenario;
    return scenario.ranks * traits(scenario.model.parameters.front().dtype).roundoff;
  };
  const AcceptedCase& best = *std::ranges::min_element(cases, {}, share);
  const Scenario& scenario = best.value.scenario;
  return share(best) < 0.1
             ? ""
             : fmt::format(
                   ", since the rounding bound at {} ranks of {} is {:.0f}% of the mean magnitude",
                   scenario.ranks, name_of(scenario.model.parameters.front().dtype),
                   100 * share(best));
}

}  // namespace

CanaryReport try_canaries(const Property& property, std::vector<AcceptedCase> cases,
                          CaseRunner& runner) {
  std::ranges::stable_partition(cases, [](const AcceptedCase& accepted) {
    const Scenario& scenario = accepted.value.scenario;
    return scenario.model.size() * scenario.ranks <= 4096 && scenario.ranks <= 8;
  });
  if (runner.interpreted() && cases.size() > 1) {
    // There is time for only a few cases. Prefer the smallest, where even a slow residual drains.
    std::ranges::stable_sort(cases.begin() + 1, cases.end(), {}, [](const AcceptedCase& accepted) {
      return std::pair(!accepted.compressed, accepted.value.scenario.model.size());
    });
    const auto kept = std::min<std::ptrdiff_t>(std::ssize(cases), 24);
    cases.erase(cases.begin() + kept, cases.end());
  }
  for (AcceptedCase& accepted : cases) {
    accepted.value.stand_in = true;
  }
  std::vector<Canary> canaries = property.canaries;
  if (runner.capabilities.has_contract && runner.capabilities.kind == "optimizer" &&
      !property.optimizer_canaries.empty()) {
    canaries = property.optimizer_canaries;
  } else if (runner.capabilities.has_contract) {
    canaries.insert(canaries.end(), property.contract_canaries.begin(),
                    property.contract_canaries.end());
  }
  Trials trials(property, runner);
  for (const Canary canary : canaries) {
    if (trials.try_canary(canary, cases) && !trials.report.rejected.contains(canary)) {
      trials.report.doubt = fmt::format("{} would also have accepted {}{}", property.name,
                                        describe(canary), wide_bound_in(cases));
      break;
    }
  }
  if (trials.report.rejected.contains(Canary::scaled)) {
    trials.measure_sensitivity(std::move(cases));
  }
  return std::move(trials.report);
}

}  // namespace gradrig
