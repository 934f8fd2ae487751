#include "properties/traits/traits.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "properties/cases/first_cases.hpp"
#include "properties/cases/generators.hpp"
#include "properties/cases/layouts.hpp"
#include "properties/cases/model_parts.hpp"
#include "properties/cases/regions.hpp"
#include "properties/faults.hpp"
#include "properties/traits/measured_subject.hpp"
#include "properties/values/law_run.hpp"
#include "sim/step/summary.hpp"
#include "sim/subject/simulation.hpp"

namespace gradrig {
namespace {

struct FirstRun {
  Scenario scenario;  ///< It ends with the first compressed iteration, if there is one.
  bool compressed = false;
  std::optional<Fault> fault{};
};

/// An optimiser's local steps count as its warm-up, so that cases reach a sync.
FirstRun until_compressed(const Subject& subject, const Scenario& scenario) {
  FirstRun run{scenario};
  for (Simulation simulation(scenario, subject); !simulation.done() && !run.compressed;) {
    const Step step = simulation.step();
    run.scenario.iterations = step.iteration + 1;
    run.compressed = compresses(step) && !is_local_step(step);
    run.fault = step.fault;
  }
  return run;
}

std::vector<int> ranks_to_try(const ScenarioOverrides& overrides) {
  return overrides.ranks ? std::vector{std::min(*overrides.ranks, 16), *overrides.ranks}
                         : std::vector{2, 4, 8, 1};
}

bool runs_on(const Subject& subject, const Model& model, const ScenarioOverrides& overrides) {
  return std::ranges::any_of(ranks_to_try(overrides), [&](int ranks) {
    try {
      Simulation simulation({model, ranks, 2}, subject);
      while (!simulation.done()) {
        simulation.step();
      }
      return !simulation.failed();
    } catch (const InputError&) {
      return false;
    }
  });
}

/// A subject may refuse some ranks or dtypes. If it refuses them all, this throws the first
/// refusal.
FirstRun first_run(const Subject& subject, const ScenarioOverrides& overrides) {
  std::exception_ptr refusal;
  for (const DType dtype : {DType::float32, DType::bfloat16, DType::float16, DType::float64}) {
    const Model model = overrides.model_for(
        Model::sequential({{"weight", {48, 48}, dtype}, {"bias", {47}, dtype}}));
    for (const int ranks : ranks_to_try(overrides)) {
      try {
        FirstRun run = until_compressed(subject, {model, ranks, kLongestShortWarmUp + 1});
        if (const std::optional<Fault>& fault = run.fault;
            fault && fault->cause == Fault::Cause::setup) {
          throw InputError(fmt::format("{}{}{}", fault->message,
                                       fault->source_lines.empty() ? "" : "\n  ",
                                       fmt::join(fault->source_lines, "\n  ")));
        }
        return run;
      } catch (const UnsupportedError&) {
        refusal = refusal ? refusal : std::current_exception();
      }
    }
  }
  std::rethrow_exception(refusal);
}

/// As declared, and then ever plainer shapes. Throws the first refusal if none will do.
FirstRun first_supported_run(const Subject& subject, ScenarioOverrides overrides, Traits& found) {
  std::vector<SupportedModels> candidates{overrides.supported};
  if (overrides.supported == SupportedModels() && !overrides.model) {
    candidates.insert(candidates.end(), {{.only_matrices = true},
                                         {.multiple = 8},
                                         {.multiple = 256},
                                         {.only_matrices = true, .multiple = 256}});
  }
  for (const SupportedModels& candidate : candidates) {
    try {
      overrides.supported = found.supported = candidate;
      return first_run(subject, overrides);
    } catch (const UnsupportedError& error) {
      found.narrowed_by = found.narrowed_by.empty() ? error.what() : found.narrowed_by;
    }
  }
  throw UnsupportedError(found.narrowed_by);
}

/// FSDP divides by the root of the ranks before a float16 sum, and again after it. Such a hook
/// needs that much room, and one that divides only afterwards overflows here.
bool has_room_for_root_of_ranks(const Subject& subject, Scenario probe, int ranks) {
  probe.ranks = ranks;
  try {
    Simulation simulation(probe, subject);
    simulation.take_gradients_from([&](const GradientKey& /*key*/, const Tensor& gradient) {
      gradient.fill(0.9 * traits(DType::float16).largest / std::sqrt(ranks));
    });
    Step step;
    while (!simulation.done()) {
      step = simulation.step();
    }
    return !step.fault && std::isfinite(step.ranks.front().buckets.front().result.peak());
  } catch (const UnsupportedError&) {
    return false;
  }
}

/// Runs with and without stand-ins side by side, through a rebuild into a bucket for each
/// parameter. Returns whether the state may count the steps.
bool compare_with_stand_ins(const Subject& subject, Scenario scenario, Traits& found) {
  scenario.iterations += 3;
  scenario.ddp.bucket_cap_mb = 0;
  std::vector<ByName<std::int64_t>> counters;
  bool counts = false;
  try {
    Simulation real(scenario, subject, {.finds_state = true});
    Simulation fast(scenario, subject, {.stand_in = true});
    const Capabilities capabilities = subject.capabilities();
    found.stands_in =
        capabilities.speed == Capabilities::Speed::interpreted && capabilities.kind.empty();
    while (!real.done()) {
      const Step step = real.step();
      counters.push_back(step.ranks.front().found.counters);
      counts = counts || !step.ranks.front().found.tensors.empty();
      const Step other = found.stands_in ? fast.step() : Step();
      found.stands_in = found.stands_in && step.fault.has_value() == other.fault.has_value() &&
                        std::ranges::equal(step.ranks.front().buckets, other.ranks.front().buckets,
                                           identical, &BucketRecord::result, &BucketRecord::result);
    }
  } catch (const UnsupportedError&) {
    found.stands_in = false;
    return false;
  }
  for (const auto& [name, value] : counters.front()) {
    if (const auto last = counters.back().find(name);
        last != counters.back().end() && last->second == value) {
      found.constants.insert(value);
    }
  }
  return counts || counters.front() != counters.back();
}

/// Many methods leave small tensors alone.
FirstRun run_on_large_matrix(const Subject& subject, const ScenarioOverrides& overrides,
                             Scenario scenario, int steps) {
  const DType dtype = scenario.model.parameters.front().dtype;
  scenario.model = overrides.model
                       ? large_part(overrides.whole_model())
                       : overrides.model_for(model_of({{kLargeSide, kLargeSide}}, dtype));
  scenario.iterations = steps;
  try {
    return until_compressed(subject, scenario);
  } catch (const UnsupportedError&) {
    return {scenario};
  }
}

/// Moves the subject's counters to just before each of its constants, until it is seen to go from
/// warm-up to compression. An optimiser's moments need the real steps.
std::optional<FirstRun> skip_warm_up(const Subject& subject, const ScenarioOverrides& overrides,
                                     const Scenario& scenario, Traits& found) {
  constexpr int kRealSteps = 6;
  constexpr int kFirstAfterSkip = 3;
  const Capabilities capabilities = subject.capabilities();
  if (capabilities.speed != Capabilities::Speed::interpreted || capabilities.kind == "optimizer") {
    return std::nullopt;
  }
  Traits tried = found;
  for (const std::int64_t constant : MeasuredSubject(subject, overrides, found, true).constants()) {
    if (constant <= kLongestShortWarmUp || constant > std::numeric_limits<int>::max()) {
      continue;
    }
    tried.skipped_steps = static_cast<int>(constant) - kRealSteps;
    Scenario few = scenario;
    few.iterations = 2 * kRealSteps;
    FirstRun run = until_compressed(MeasuredSubject(subject, overrides, tried, true), few);
    if (run.compressed && !run.fault && run.scenario.iterations > kFirstAfterSkip + 1) {
      found.skipped_steps = tried.skipped_steps;
      return run;
    }
  }
  return std::nullopt;
}

/// Much code takes every parameter to have a gradient. It raises at once if one has none, as DDP
/// does, so no job would go wrong unnoticed.
void find_unmet_events(const Subject& subject, Scenario scenario, Traits& found) {
  const Capabilities capabilities = subject.capabilities();
  scenario.ddp.find_unused_parameters = true;
  for (const Event& event :
       {Event{"unused", {kEvery, 0, 0}}, Event{.kind = "frozen", .value = 1}}) {
    if (capabilities.speed != Capabilities::Speed::interpreted ||
        capabilities.skipped_events.contains(event.kind) ||
        (event.kind == "unused" && capabilities.kind.empty())) {
      continue;
    }
    scenario.events = {event};
    try {
      const std::optional<Fault> fault = until_compressed(subject, scenario).fault;
      const auto is_in_pytorch = [](const Activity& one) { return one.text.ends_with(" DDP:0"); };
      if (fault && ((fault->kind == Fault::Kind::exception && !fault->source_lines.empty()) ||
                    std::ranges::any_of(fault->activities, is_in_pytorch))) {
        found.unmet_events[event.kind] = with_last_line(*fault);
      }
    } catch (const UnsupportedError& error) {
      found.unmet_events[event.kind] = error.what();
    }
  }
}

/// A subject may wait for any of its constants.
int longest_wait(const Subject& subject) {
  std::int64_t longest = kLongestPeriod;
  for (const std::int64_t constant : subject.constants()) {
    longest = constant <= kLongestWarmUp ? std::max(longest, constant) : longest;
  }
  return static_cast<int>(longest) + 2;
}

/// Waits out a long warm-up. A large model would take too long, so a small one takes its place.
FirstRun after_long_wait(const Subject& subject, const FirstRun& idle, const Traits& found) {
  Scenario scenario = idle.scenario;
  scenario.iterations = longest_wait(subject);
  if (scenario.model.size() <= kLongTensor) {
    return until_compressed(subject, scenario);
  }
  scenario.model = found.supported.narrowed(law_model(scenario.model.parameters.front().dtype));
  try {
    const FirstRun run = until_compressed(subject, scenario);
    // Code that knows only the user's model raises at once.
    const bool waited = run.scenario.iterations > idle.scenario.iterations;
    return waited && (run.compressed || run.fault) ? run : idle;
  } catch (const UnsupportedError&) {
    return idle;
  }
}

}  // namespace

bool can_take_parts(const Subject& subject, const ScenarioOverrides& overrides) {
  const auto names_a_parameter = [](const Event& event) { return event.where.parameter != kEvery; };
  if (!overrides.model || overrides.model->size() <= kLongTensor ||
      std::ranges::any_of(overrides.events, names_a_parameter)) {
    return false;
  }
  if (subject.capabilities().has_contract) {
    return true;
  }
  // Code may look a parameter up by name, so the two parts have none in common.
  const Model whole = overrides.whole_model();
  const Model first = part_like({}, whole);
  const Model second = part_like({}, rest_of(whole, first));
  return !second.parameters.empty() && runs_on(subject, first, overrides) &&
         runs_on(subject, second, overrides);
}

Traits measure(const Subject& subject, const ScenarioOverrides& overrides) {
  Traits found;
  try {
    const MeasuredSubject refusing(subject, overrides, {}, false);
    FirstRun run = first_supported_run(refusing, overrides, found);
    found.runs = !run.fault;
    if (run.fault && (run.fault->hung || run.fault->kind == Fault::Kind::crash)) {
      return found;
    }
    const bool counts_steps = compare_with_stand_ins(subject, run.scenario, found);
    const MeasuredSubject fast(subject, overrides, found, true);
    const Capabilities capabilities = subject.capabilities();
    const bool may_wait = counts_steps || capabilities.expected.error_feedback ||
                          capabilities.expected.unbiased || capabilities.kind == "optimizer";
    const auto is_idle = [&] { return !run.compressed && !run.fault; };
    if (is_idle() && (!overrides.model || overrides.takes_parts) &&
        capabilities.kind != "optimizer") {
      const FirstRun large = run_on_large_matrix(fast, overrides, run.scenario,
                                                 may_wait ? kLongestShortWarmUp + 1 : 1);
      run = large.compressed ? large : run;
    }
    if (is_idle() && counts_steps &&
        (overrides.takes_parts || run.scenario.model.size() <= kLongTensor)) {
      run = skip_warm_up(subject, overrides, run.scenario, found).value_or(run);
    }
    if (is_idle() && may_wait) {
      run = after_long_wait(fast, run, found);
    }
    found.compresses = run.compressed;
    // The step at which a warm-up ends may be the very one that fails.
    found.warm_up = run.compressed || run.fault ? run.scenario.iterations - 1 : 0;
    if (!run.fault) {
      Scenario scenario = run.scenario;
      scenario.iterations = found.warm_up + 1;
      if (overrides.model) {
        // The user's own may be large.
        scenario.model =
            found.supported.narrowed(law_model(scenario.model.parameters.front().dtype));
      }
      find_unmet_events(MeasuredSubject(subject, overrides, found, true), scenario, found);
    }
    found.splits_divisor =
        run.compressed &&
        has_room_for_root_of_ranks(MeasuredSubject(subject, overrides, found, true), run.scenario,
                                   std::min(overrides.ranks.value_or(8), 16));
  } catch (const UnsupportedError& error) {
    found.refusal = error.what();
  }
  return found;
}

}  // namespace gradrig
