#include "properties/search/diagnosis.hpp"

#include <fmt/format.h>
#include <rapidcheck/seq/Transform.h>
#include <rapidcheck/shrinkable/Operations.h>

#include <cctype>

#include "properties/cases/experiments.hpp"
#include "properties/cases/generators.hpp"
#include "sim/base/parallel.hpp"
#include "sim/scenario/bucketing.hpp"
#include "sim/scenario/event_type.hpp"

namespace gradrig {
namespace {

constexpr const char* kNeedsSecondRank = "a second rank";
constexpr const char* kNeedsManyRanks = "so many ranks";

/// Shrinking stops after this many hangs.
constexpr int kMostHangs = 5;
/// For each failure of a Python hook: some 5 seconds on one core.
constexpr std::int64_t kMostShrinkingWork = 20'000;

bool has_several_buckets(const RunSummary& run) {
  return std::ranges::any_of(run.iterations, [](const IterationSummary& iteration) {
    return iteration.layout->size() > 1;
  });
}

std::vector<Experiment> experiments_for(const Counterexample& found, const CaseRunner& runner) {
  const Scenario& original = found.smallest.scenario;
  std::vector<Experiment> of_buckets;
  // Taking the rebuild away also changes the first buckets, so it may mend a case that has none.
  if (found.run.steps > iterations_before_rebuild(original.ddp).value_or(kMaxIterations)) {
    of_buckets.push_back({"the rebuild", original,
                          "Some state is kept by bucket or by position, and DDP moves parameters "
                          "between those. Keep "
                          "it by parameter."});
    of_buckets.back().scenario.ddp.static_graph = false;
    of_buckets.back().scenario.ddp.find_unused_parameters = true;
  }
  // In Python, the schedule also chooses between gloo's and NCCL's forms of a collective.
  if (!runner.interpreted() || has_several_buckets(found.run)) {
    of_buckets.push_back(
        {"overlapping buckets", original,
         "Two buckets in flight share a variable or a buffer, or interleave their collectives."});
  } else {
    of_buckets.push_back({"gloo's schedule", original,
                          "On gloo a callback runs later than on NCCL, and a gather's future holds "
                          "a tensor for each "
                          "rank. If the hook is only for NCCL, give --schedule ordered."});
  }
  of_buckets.back().scenario.schedule = Schedule::ordered;

  std::vector<Experiment> all = experiments_on(original);
  all.insert(std::ranges::find(all, "", &Experiment::event), of_buckets.begin(), of_buckets.end());
  if (original.ranks > 2) {
    all.push_back({kNeedsManyRanks, with_ranks(original, 2)});
  }
  all.push_back({kNeedsSecondRank, with_ranks(original, 1)});
  std::erase_if(all, [&](const Experiment& one) {
    return one.scenario == original || !is_valid(one.scenario);
  });
  return all;
}

/// Empty if the subject refuses the case.
std::optional<Examination> examined(const Case& value, const Property& property,
                                    CaseRunner& runner) {
  try {
    return runner(value, {.properties = {&property}});
  } catch (const UnsupportedError&) {
    return std::nullopt;
  }
}

const Failure* failure_like(const Failure& known, const std::optional<Examination>& examination) {
  if (!examination) {
    return nullptr;
  }
  const std::optional<Failure>& failure = examination->findings.front().failure;
  return failure && same_failure(failure->violation, known.violation) ? &*failure : nullptr;
}

/// Returns false if the failure does not come back.
bool shrink(Counterexample& found, const Property& property, const ScenarioOverrides& overrides,
            CaseRunner& runner) {
  // A Python hook takes a hundred times as long.
  const int most_runs = runner.interpreted() ? 150 : 3000;
  const std::int64_t most_work = runner.work() + kMostShrinkingWork;
  int runs = 0;
  int hangs = 0;
  const auto fails_alike = [&](const Case& value) {
    ++runs;
    if (runner.interrupted() || runs > most_runs || runner.work() > most_work ||
        hangs >= kMostHangs) {
      return false;
    }
    const std::optional<Examination> examination = examined(value, property, runner);
    hangs += examination && has_hung(*examination) ? 1 : 0;
    const Failure* failure = failure_like(found.failure, examination);
    if (examination && failure != nullptr) {
      found.run = examination->run;
      found.failure = *failure;
    }
    return failure != nullptr;
  };

  // A statistical test may have stopped long before the end.
  Case start = found.smallest;
  start.scenario.iterations = found.failure.iteration + 1;
  if (!start.scenario.steady || !overrides.hold_in(start.scenario) || !is_valid(start.scenario)) {
    start = found.smallest;
  }
  if (!fails_alike(start)) {
    return false;
  }
  const auto [smallest, steps] =
      rc::shrinkable::findLocalMin(shrinkable(start, overrides), fails_alike);
  found.smallest = smallest;
  found.shrinks = static_cast<std::int64_t>(steps);
  return true;
}

/// Shrinks on stand-ins, which are faster. If real DDP passes the result, shrinks again under that.
bool shrink_and_confirm(Counterexample& found, const Property& property,
                        const ScenarioOverrides& overrides, CaseRunner& runner) {
  if (runner.measured.stands_in && runner.hangs() == 0 && !found.smallest.scenario.has("join")) {
    Counterexample fast = found;
    fast.smallest.stand_in = true;
    if (shrink(fast, property, overrides, runner)) {
      Case real = fast.smallest;
      real.stand_in = false;
      const std::optional<Examination> examination = examined(real, property, runner);
      if (const Failure* failure = failure_like(found.failure, examination)) {
        fast.failure = *failure;
        found = std::move(fast);
        return true;
      }
    }
  }
  return shrink(found, property, overrides, runner);
}

/// Bisects a region that has an extent, for the least that fails. Every earlier region has passed.
void find_boundary(Counterexample& found, Region wrong, const Property& property,
                   CaseRunner& runner) {
  if (wrong.aspect <= Aspect::options) {
    return;
  }
  const std::int64_t most_work = runner.work() + (2 * kMostShrinkingWork);
  std::string right = "a plain job";
  for (std::int64_t least = wrong.least; wrong.extent - least > 1 && runner.hangs() == 0 &&
                                         runner.work() < most_work && !runner.interrupted();) {
    Region middle = wrong.at((least + wrong.extent) / 2);
    const std::optional<Examination> examination = examined(middle.value, property, runner);
    if (const Failure* failure = failure_like(found.failure, examination);
        examination && failure != nullptr) {
      found = {middle.value, examination->run, *failure, found.cases_needed, found.shrinks + 1};
      wrong = std::move(middle);
    } else {
      least = middle.extent;
      right = examination && !examination->failed() ? middle.name : right;
    }
  }
  if (wrong.aspect == Aspect::steps && found.smallest.skipped_steps == 0) {
    found.smallest.scenario.iterations = found.failure.iteration + 1;
    wrong.name = counted(found.smallest.scenario.iterations, "step");
  }
  found.failure.violation.details.push_back(fmt::format(
      "it is wrong with {}, and right with {}",
      wrong.aspect == Aspect::event ? "the event " + quote(wrong.name) : wrong.name, right));
}

/// A failure that comes only now and then gets a few chances, and may come in another form.
bool comes_back(const Counterexample& found, const Property& property, CaseRunner& runner) {
  constexpr int kChances = 4;
  for (int run = 0; run < kChances; ++run) {
    const std::optional<Examination> examination = examined(found.smallest, property, runner);
    if (runner.interrupted() ||
        (examination && (examination->failed() || examination->run.fault))) {
      return true;
    }
  }
  return false;
}

/// Whether the method may do this on purpose, as with gossip, a sum in place of a mean, or an
/// aggregator that drops outlying ranks. Breaking the user's own claim is never on purpose.
bool may_be_meant(const Counterexample& found, const CaseRunner& runner) {
  constexpr auto kCodes = std::to_array<std::string_view>(
      {"weights-differ", "depends-on-ranks", "wrong-scale", "rank-ignored", "one-sided", "grows",
       "reseeded", "needs-the-sender"});
  const std::string& code = found.failure.violation.code;
  return !runner.capabilities.has_contract && !runner.capabilities.expected.unbiased &&
         found.hint.empty() &&
         (std::ranges::count(kCodes, code) > 0 ||
          (found.smallest.apparent && code == "residual-lost"));
}

void shrink_and_explain(Counterexample& found, const Property& property,
                        const ScenarioOverrides& overrides, CaseRunner& runner) {
  // A law needs its own model, and feeds its own gradients.
  if (const std::optional<Region> region = std::exchange(found.region, std::nullopt);
      region && !property.takes_generated_cases) {
    found.comes_back = runner.hangs() > 0 || comes_back(found, property, runner);
    find_boundary(found, *region, property, runner);
  } else if (shrink_and_confirm(found, property, overrides, runner)) {
    for (const Experiment& experiment : experiments_for(found, runner)) {
      Case value = found.smallest;
      value.scenario = experiment.scenario;
      const std::optional<Examination> examination =
          runner.hangs() > 0 ? std::nullopt : examined(value, property, runner);
      if (examination && !examination->failed() && !runner.interrupted()) {
        found.needs.push_back(experiment.feature);
        found.hint += (found.hint.empty() || experiment.hint.empty() ? "" : " ") + experiment.hint;
        if (!experiment.event.empty() && !experiment.is_of_values &&
            !overrides.asks_for(experiment.event)) {
          found.flag = "--skip-event " + experiment.event;
        }
      }
    }
  } else if (!runner.interrupted()) {
    found.comes_back = comes_back(found, property, runner);
    found.failure.violation.details.emplace_back(
        "the same case did not fail this way when it ran again: something in the hook is not "
        "deterministic");
  }
  if (may_be_meant(found, runner)) {
    found.flag = "--skip " + property.name;
  }
}

/// Whether the case of `other` also shows the failure `leading` of `property`.
bool has_same_cause(const Counterexample& other, const Property& property,
                    const Counterexample& leading, CaseRunner& runner) {
  if (!other.hint.empty() && other.hint == leading.hint) {
    return true;
  }
  Case value = other.smallest;
  value.apparent = value.apparent ? value.apparent : leading.smallest.apparent;
  return runner.hangs() == 0 &&
         failure_like(leading.failure, examined(value, property, runner)) != nullptr;
}

}  // namespace

void diagnose(const std::vector<std::pair<const Property*, Counterexample*>>& failed,
              const ScenarioOverrides& overrides, CaseRunner& runner, int threads) {
  parallel_for(threads, std::ssize(failed), [&](std::int64_t i) {
    Counterexample& found = *failed[i].second;
    shrink_and_explain(found, *failed[i].first, overrides, runner);
    // Naming the second rank too would wrongly suggest that two ranks fail.
    if (std::ranges::count(found.needs, kNeedsManyRanks) > 0) {
      std::erase(found.needs, kNeedsSecondRank);
    }
  });
  for (auto other = failed.begin(); other != failed.end(); ++other) {
    const auto leading = std::find_if(failed.begin(), other, [&](const auto& earlier) {
      return earlier.second->same_cause_as == nullptr &&
             (earlier.first->takes_generated_cases || !other->first->takes_generated_cases) &&
             has_same_cause(*other->second, *earlier.first, *earlier.second, runner);
    });
    other->second->same_cause_as = leading == other ? nullptr : leading->first;
  }
}

std::string wording(std::string_view message) {
  const auto in_word = [&](std::size_t at) {
    return at < message.size() && std::isalnum(static_cast<unsigned char>(message[at])) != 0;
  };
  std::string words;  // An apostrophe inside a word is no quote.
  bool quoted = false;
  for (std::size_t i = 0; i < message.size(); ++i) {
    if (message[i] == '\'' && !in_word(quoted ? i + 1 : i - 1)) {
      quoted = !quoted;
    } else if (!quoted && std::isalpha(static_cast<unsigned char>(message[i])) != 0) {
      words += message[i];
    }
  }
  return words;
}

bool same_failure(const Violation& a, const Violation& b) {
  const bool says_little = a.code.empty() || a.code == "exception" || a.code == "crash";
  return a.code == b.code && (!says_little || wording(a.what()) == wording(b.what()));
}

}  // namespace gradrig
