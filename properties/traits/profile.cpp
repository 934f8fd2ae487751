#include "properties/traits/profile.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <gradrig/random.hpp>
#include <ranges>

#include "properties/cases/generators.hpp"
#include "properties/faults.hpp"
#include "properties/state/residual_tracker.hpp"
#include "properties/values/law_run.hpp"

namespace gradrig {
namespace {

constexpr int kSteadySteps = 64;
constexpr int kFreshSteps = 8;  // After the warm-up.
constexpr int kManyRanks = 16;
/// One entry in this many is always zero.
constexpr std::int64_t kZeroEvery = 97;

/// As in training: one strong direction, and noise that differs between the ranks. Parameters of
/// one shape get the same values.
void write_typical(const Tensor& gradient, const Parameter& parameter, int draw, int rank,
                   double scale) {
  const auto bell = [](const CounterRng& rng, std::int64_t i) {
    return 2 * (rng.uniform(3 * i) + rng.uniform((3 * i) + 1) + rng.uniform((3 * i) + 2) - 1.5);
  };
  const std::int64_t columns = parameter.shape.back();
  const CounterRng of_rows(1, draw);
  const CounterRng of_columns(2);
  const CounterRng noise(3, draw, rank);
  std::vector<double> values(gradient.size());
  for (std::int64_t i = 0; i < gradient.size(); ++i) {
    const double strong = bell(of_rows, i / columns) * bell(of_columns, i % columns);
    values[i] = (i + 1) % kZeroEvery == 0 ? 0 : scale * (strong + (0.5 * bell(noise, i)));
  }
  gradient.write(0, values);
}

struct Feed {
  int draw;
  int rank;
  double scale = 1;
};

/// `feed` chooses each gradient. `first` more steps come before the scenario's, and are not
/// measured.
std::vector<StepMeasures> run(const Subject& subject, Scenario scenario, int first,
                              const std::function<Feed(const GradientKey&)>& feed,
                              const std::function<void(Step&)>& look = {}) {
  scenario.iterations += first;
  Simulation simulation(scenario, subject, {.finds_state = static_cast<bool>(look)});
  simulation.take_gradients_from([&](const GradientKey& key, const Tensor& gradient) {
    const auto [draw, rank, scale] = feed({key.iteration - first, key.rank, key.parameter});
    write_typical(gradient, scenario.model.parameters[key.parameter], draw, rank, scale);
  });
  std::vector<StepMeasures> all;
  while (!simulation.done()) {
    Step step = simulation.step();
    require_no_fault(step);
    if (step.fault) {
      break;
    }
    if (step.iteration >= first) {
      all.push_back(measure_step(step));
      if (look) {
        look(step);
      }
    }
  }
  return all;
}

/// Adds the residuals found in a black box's state to its step, and returns the name of one.
std::optional<std::string> show_residuals(ResidualTracker& tracker, Step& step) {
  const std::vector<RankState> no_state;
  tracker.add({no_state, step});
  std::optional<std::string> name;
  for (int id = 0; id < std::ssize(step.parameters) && !tracker.loss(); ++id) {
    const FoundView* view = tracker.form().estimates ? nullptr : tracker.residual(id);
    for (std::size_t rank = 0; view != nullptr && rank < step.ranks.size(); ++rank) {
      if (const Tensor& own = view->tensor->by_rank[rank]; !own.empty()) {
        step.ranks[rank].state.residuals[id] = own.slice(view->offset, std::ssize(view->values));
        name = name.value_or(view->tensor->name);
      }
    }
  }
  return name;
}

/// Warns if a black box's state grew in the second half of the steady run.
void warn_of_found_growth(const Snapshot& middle, const Snapshot& last, Profile& profile) {
  std::string larger;
  for (const auto& [name, tensor] : last.tensors) {
    const auto found = middle.tensors.find(name);
    const Tensor before = found == middle.tensors.end() ? Tensor() : found->second;
    const bool grows = before.peak() > 0 && tensor.size() > 1 && tensor.peak() > 8 * before.peak();
    larger = grows ? name : larger;
  }
  if (!larger.empty()) {
    profile.warnings.push_back(fmt::format("{} keeps growing under steady gradients", larger));
  }
}

Feed fresh_feed(const GradientKey& key) { return {key.iteration, key.rank}; }

void measure_steady(const Subject& subject, Scenario scenario, Profile& profile) {
  scenario.iterations = kSteadySteps;
  std::vector<double> previous;
  Scenario whole = scenario;
  whole.iterations += profile.first_step;
  ResidualTracker tracker(subject, whole);
  Snapshot middle;
  profile.steady = run(
      subject, scenario, profile.first_step,
      [](const GradientKey& key) { return Feed{0, key.rank}; },
      [&](Step& step) {
        const Snapshot& found = step.ranks.front().found;
        if (!found.tensors.empty()) {
          profile.residual_name = show_residuals(tracker, step).value_or(profile.residual_name);
        }
        middle = step.iteration == profile.first_step + (kSteadySteps / 2) - 1 ? found : middle;
        if (step.iteration + 1 == whole.iterations) {
          warn_of_found_growth(middle, found, profile);
        }
        add_residual_norms(profile.residuals, step);
        profile.has_local_steps |= is_local_step(step);
        const std::vector<double> error = error_in(step.parameters.front());
        for (std::size_t i = kZeroEvery - 1; i < error.size(); i += kZeroEvery) {
          profile.zero_entry = std::max(profile.zero_entry, std::abs(error[i]));
        }
        for (const auto& [between, other] :
             {std::pair("parameters", error_in(step.parameters.back())), {"steps", previous}}) {
          profile.correlations[between] = cosine_of(error, other).value_or(0);
        }
        previous = error;
      });
  for (const StepMeasures& step : profile.steady | std::views::drop(kSteadySteps / 2)) {
    profile.gain += 2 * step.gain / kSteadySteps;
  }
  for (const StepMeasures& step : profile.steady | std::views::drop(3 * kSteadySteps / 4)) {
    profile.late_gain += 4 * step.gain / kSteadySteps;
  }
}

/// The gradients double at every step, so that what is kept of earlier ones matters little.
/// Returns the squared error at size 1.
double measure_range(const Subject& subject, const Parameter& parameter, int ranks, int warm_up,
                     Profile& profile) {
  Scenario scenario{Model::sequential({parameter}), ranks};
  scenario.iterations = warm_up + kMostProbedPower - kLeastProbedPower + 1;
  const auto power = [&](std::int64_t iteration) {
    return kLeastProbedPower + std::max(0, static_cast<int>(iteration) - warm_up);
  };
  const std::vector<StepMeasures> steps = run(
      subject, scenario, profile.first_step,
      [&](const GradientKey& key) { return Feed{0, 0, std::ldexp(1.0, power(key.iteration))}; });
  double best = 0;
  double least_error = 1;
  for (const StepMeasures& step : steps | std::views::drop(warm_up)) {
    best = std::max(best, step.cosine);
    profile.has_empty_collective |= step.empty_collectives > 0;
  }
  // A sparsity that ramps up is nearly exact in its first steps, whatever the size.
  for (const StepMeasures& step : steps | std::views::drop(warm_up + kFreshSteps)) {
    least_error = std::min(least_error, step.error);
  }
  SurvivingRange range{ranks, kMostProbedPower, kLeastProbedPower};
  double squared_error = 0;
  for (std::int64_t i = warm_up; i < std::ssize(steps); ++i) {
    squared_error = power(i) == 0 ? steps[i].error * steps[i].error : squared_error;
    // A clamp keeps the signs, so what is nearly exact at some size must also keep the size.
    if (least_error < 0.25 ? steps[i].error < 0.5 : steps[i].cosine > best / 2) {
      range = {ranks, std::min(range.least, power(i)), power(i)};
    }
  }
  if (best > 0) {
    profile.ranges.push_back(range);
  }
  return squared_error;
}

void measure_ranges(const Subject& subject, const Scenario& scenario, bool varies_ranks,
                    Profile& profile) {
  const int first = warm_up(scenario, subject);
  const Parameter& matrix = scenario.model.parameters.front();
  const double few = measure_range(subject, matrix, scenario.ranks, first, profile);
  if (varies_ranks && profile.first_step == 0) {
    const double many = measure_range(subject, matrix, kManyRanks, first, profile);
    // With a correlation c, the mean of W errors has the variance (1 + (W - 1) c) / W.
    const double ratio = (many * kManyRanks) / (few * 2);
    if (few > 0 && ratio < kManyRanks - 1) {
      profile.correlations["ranks"] = std::clamp((ratio - 1) / (kManyRanks - 1 - ratio), -1.0, 1.0);
    }
  }
}

/// Averaged over the steps after the warm-up.
double wire_share(const Subject& subject, const std::vector<StepMeasures>& fresh) {
  // Without compression, FSDP has a reduce-scatter, which is half of an all-reduce.
  const double factor = subject.capabilities().kind == "fsdp" ? 2 : 1;
  double share = 0;
  for (const StepMeasures& step : fresh | std::views::reverse | std::views::take(kFreshSteps)) {
    share += factor * step.wire / kFreshSteps;
  }
  return share;
}

void measure_wire(const Subject& subject, Scenario scenario, Profile& profile) {
  if (!profile.shows_collectives || profile.has_local_steps) {
    return;
  }
  // Each run has to wait out a long warm-up.
  std::set<int> counts =
      profile.first_step > 0 ? std::set{2 * profile.ranks} : std::set{2, 4, 8, kManyRanks};
  counts.insert(std::max(2, profile.ranks));
  for (const int ranks : counts) {
    scenario.ranks = ranks;
    try {
      const std::vector<StepMeasures> steps =
          ranks == profile.ranks ? profile.fresh
                                 : run(subject, scenario, profile.first_step, fresh_feed);
      if (std::ssize(steps) == scenario.iterations) {
        profile.wire.push_back({ranks, wire_share(subject, steps)});
      }
    } catch (const UnsupportedError&) {
      continue;
    } catch (const FaultError&) {
      continue;  // Whether it must run on these ranks is for the cases to judge.
    }
  }
}

void warn_of_growth(Profile& profile) {
  const int halfway = profile.first_step + (kSteadySteps / 2);
  if (!profile.residuals.contains(halfway)) {
    return;
  }
  const ResidualNorms& middle = profile.residuals.at(halfway);
  const ResidualNorms& last = profile.residuals.rbegin()->second;
  // While a slow compressor catches up, the mean residual grows as well, and no faster than this.
  const double growth = last.largest_of_a_rank / middle.largest_of_a_rank;
  if (growth > 4 || (growth > 1.7 && last.mean < 1.3 * middle.mean)) {
    profile.warnings.emplace_back("the residual of a rank keeps growing under steady gradients");
  }
}

/// Warns only of what correct methods seldom do. The report gives the rest as figures.
void add_warnings(Profile& profile, const Expectations& expected) {
  const auto warn_if = [&](bool amiss, std::string text) {
    if (amiss) {
      profile.warnings.push_back(std::move(text));
    }
  };
  warn_if(profile.has_empty_collective,
          "a collective has no elements, which some back ends refuse");
  if (const auto& ranges = profile.ranges; ranges.size() == 2) {
    warn_if(ranges[1].least >= ranges[0].least + 3,
            "with more ranks, more small gradients are lost");
    warn_if(ranges[1].most <= ranges[0].most - 3, "with more ranks, more large gradients overflow");
  }
  for (const auto& [between, correlation] : profile.correlations) {
    warn_if(expected.unbiased && correlation > 0.5,
            fmt::format("the errors of different {} are correlated, so they do not average out",
                        between));
  }
  warn_of_growth(profile);
}

}  // namespace

const StepMeasures& Profile::typical() const {
  return *std::ranges::find(fresh.begin(), fresh.end() - 1, true, &StepMeasures::compressed);
}

std::optional<Profile> profile_of(const Subject& subject, const ScenarioOverrides& overrides) {
  Profile profile;
  profile.ranks = std::min(overrides.ranks.value_or(2), kManyRanks);
  profile.shows_collectives = subject.capabilities().shows.collectives;
  profile.is_codec = subject.capabilities().kind == "codec";
  Scenario scenario{
      overrides.supported.narrowed(law_model(overrides.dtype.value_or(DType::float32))),
      profile.ranks};
  try {
    profile.first_step = whole_warm_up(scenario, subject) - warm_up(scenario, subject);
    scenario.iterations = warm_up(scenario, subject) + kFreshSteps;
    profile.fresh = run(subject, scenario, profile.first_step, fresh_feed);
    if (std::ssize(profile.fresh) < scenario.iterations) {
      return std::nullopt;
    }
    measure_steady(subject, scenario, profile);
    measure_wire(subject, scenario, profile);
    measure_ranges(subject, scenario, !overrides.ranks, profile);
  } catch (const UnsupportedError&) {  // NOLINT(bugprone-empty-catch): it may refuse many ranks
  }
  if (profile.steady.size() < kSteadySteps) {
    return std::nullopt;
  }
  add_warnings(profile, subject.capabilities().expected);
  return profile;
}

}  // namespace gradrig
