#include "sim/scenario/scenario.hpp"

#include <fmt/format.h>

#include <cmath>
#include <gradrig/error.hpp>
#include <limits>

#include "sim/base/text.hpp"

namespace gradrig {
namespace {

void validate_megabytes(std::string_view flag, std::optional<double> megabytes) {
  if (megabytes && (!std::isfinite(*megabytes) || *megabytes < 0)) {
    throw InputError(
        fmt::format("{} is {}, but must be a finite size, 0 or more", flag, *megabytes));
  }
}

void validate_use(const Scenario& scenario, const GradientKey& key) {
  const auto fail = [&](std::string_view advice) {
    throw InputError(fmt::format("rank {} has {} gradient for {} in iteration {}, {}", key.rank,
                                 scenario.uses(key) ? "a" : "no",
                                 quote(scenario.model.parameters[key.parameter].name),
                                 key.iteration, advice));
  };
  if (scenario.ddp.static_graph) {
    if (scenario.uses(key) != scenario.uses({0, key.rank, key.parameter})) {
      fail(
          "unlike in iteration 0; such a graph is not static, so use --find-unused-parameters in "
          "place of --static-graph");
    }
  } else if (!scenario.ddp.find_unused_parameters && !scenario.uses(key)) {
    fail("which DDP allows only with --find-unused-parameters");
  }
}

/// The iterations or ranks below `count` that stand for all: those that events name, and the next
/// ones. With `recorded` gradients, each may differ.
std::set<int> telling(const Scenario& scenario, int GradientKey::* axis, int count, bool recorded) {
  std::set<int> all{0, 1};
  for (int i = 0; recorded && i < count; ++i) {
    all.insert(all.end(), i);
  }
  for (const Event& event : scenario.events) {
    all.insert({std::max(event.where.*axis, 0), (event.where.*axis) + 1});
  }
  all.erase(all.lower_bound(count), all.end());
  return all;
}

void validate_events(const Scenario& scenario) {
  const auto require_within = [](std::string_view event, std::string_view noun, int value,
                                 int least, std::int64_t count) {
    if (value < least || value >= count) {
      throw InputError(fmt::format("{} names {} {}, but the run has {}, counted from 0", event,
                                   noun, value, counted(count, noun)));
    }
  };
  for (const auto& [kind, where] : scenario.events) {
    const std::string flag = fmt::format("--{}-at", name_of(kind));
    require_within(flag, "iteration", where.iteration, kEvery, scenario.iterations);
    require_within(flag, "rank", where.rank, kEvery, scenario.ranks);
    require_within(flag, "parameter", where.parameter, kEvery,
                   std::ssize(scenario.model.parameters));
  }
  for (const int iteration : scenario.resumes) {
    require_within("--resume-at", "iteration", iteration, 0, scenario.iterations);
  }
}

void validate_passes(const Scenario& scenario) {
  if (scenario.no_sync > kMaxNoSync) {
    throw InputError(
        fmt::format("--no-sync is {}; the limit is {}", scenario.no_sync, with_commas(kMaxNoSync)));
  }
  const std::int64_t passes =
      (scenario.steady ? 1 : scenario.iterations) * (std::int64_t{scenario.no_sync} + 1);
  const int limit = scenario.trace ? passes_in(*scenario.trace) : std::numeric_limits<int>::max();
  if (scenario.no_sync < 0 || passes > limit) {
    throw InputError(fmt::format(
        "--no-sync {} and {} take {} backward passes, and {} {}; lower one of them",
        scenario.no_sync, counted(scenario.iterations, "iteration"), with_commas(passes),
        scenario.trace ? "the trace has" : "the limit is", with_commas(limit)));
  }
}

}  // namespace

bool Event::covers(const GradientKey& key) const {
  const auto matches = [](int own, int other) { return own == kEvery || own == other; };
  return matches(where.iteration, key.iteration) && matches(where.rank, key.rank) &&
         matches(where.parameter, key.parameter);
}

GradientKey Scenario::source(GradientKey key, int pass) const {
  key.iteration = (steady ? 0 : key.iteration * (no_sync + 1)) + pass;
  return key;
}

bool Scenario::uses(const GradientKey& key) const {
  bool recorded = !trace;
  for (int pass = 0; pass <= no_sync && !recorded; ++pass) {
    recorded = trace->contains(source(key, pass));
  }
  return recorded && std::ranges::none_of(events, [&](const Event& event) {
           return event.kind == Event::Kind::unused && event.covers(key);
         });
}

bool Scenario::any_rank_uses(int iteration, int parameter) const {
  for (int rank = 0; rank < ranks; ++rank) {
    if (uses({iteration, rank, parameter})) {
      return true;
    }
  }
  return false;
}

int passes_in(const Trace& trace) {
  return trace.empty() ? 0 : trace.rbegin()->first.iteration + 1;
}

void validate(const Scenario& scenario) {
  validate(scenario.model);
  if (scenario.ranks < 1 || scenario.ranks > kMaxRanks) {
    throw InputError(fmt::format("a run cannot have {}; it needs at least 1, and the limit is {}",
                                 counted(scenario.ranks, "rank"), with_commas(kMaxRanks)));
  }
  if (scenario.iterations < 1 || scenario.iterations > kMaxIterations) {
    throw InputError(fmt::format("a run cannot have {}; it needs at least 1, and the limit is {}",
                                 counted(scenario.iterations, "iteration"),
                                 with_commas(kMaxIterations)));
  }
  if (scenario.workers < 1) {
    throw InputError("a rank needs at least 1 worker");
  }
  validate_megabytes("--bucket-cap-mb", scenario.ddp.bucket_cap_mb);
  validate_megabytes("--first-bucket-mb", scenario.ddp.first_bucket_mb);

  validate_events(scenario);
  validate_passes(scenario);
  const bool may_leave_out =
      scenario.trace || std::ranges::count(scenario.events, Event::Kind::unused, &Event::kind) > 0;
  if (!may_leave_out || (scenario.ddp.find_unused_parameters && !scenario.ddp.static_graph)) {
    return;
  }
  const std::set<int> ranks =
      telling(scenario, &GradientKey::rank, scenario.ranks, scenario.trace != nullptr);
  for (const int iteration : telling(scenario, &GradientKey::iteration, scenario.iterations,
                                     scenario.trace && !scenario.steady)) {
    for (const int rank : ranks) {
      for (int id = 0; id < std::ssize(scenario.model.parameters); ++id) {
        validate_use(scenario, {iteration, rank, id});
      }
    }
  }
}

bool is_valid(const Scenario& scenario) {
  try {
    validate(scenario);
  } catch (const InputError&) {
    return false;
  }
  return true;
}

}  // namespace gradrig
