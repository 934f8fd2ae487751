#include "properties/cases/regions.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "properties/cases/first_cases.hpp"
#include "properties/cases/generators.hpp"
#include "properties/cases/model_parts.hpp"
#include "sim/base/text.hpp"
#include "sim/scenario/event_type.hpp"

namespace gradrig {
namespace {

constexpr std::int64_t kCasesPerVariedCase = 1000;
constexpr std::int64_t kMostVariedCases = 300;

/// Each is one short of a multiple of 1,024, so blocks of any usual length leave a long remainder.
constexpr std::array<std::int64_t, 3> kRegionSizes{(1 << 13) - 1, (1 << 17) - 1, (1 << 20) + 1023};
constexpr std::int64_t kMostRegionRows = 64;
/// Four nodes of eight.
constexpr int kRegionRanks = 32;
/// Capped because each rank of a Python subject is a thread.
constexpr int kMostRegionRanks = 257;
/// A search with fewer cases gets only the first size region, and half of the ranks.
constexpr std::int64_t kCasesForAllRegions = 100;
constexpr int kFewestLateSteps = 64;
/// The element budget for the user's model, over all its shapes.
constexpr std::int64_t kMostRegionElements = 1 << 22;

/// The last plain job with new gradients at each step, and a bucket for each of these parameters.
Scenario job_on(const SearchPlan& plan, const std::vector<Shape>& shapes) {
  Scenario scenario = plan.plain.back();
  scenario.model =
      plan.overrides.supported.narrowed(model_of(shapes, scenario.model.parameters.front().dtype));
  scenario.steady = false;
  scenario.ddp.bucket_cap_mb = plan.overrides.bucket_cap_mb.value_or(0);
  return scenario;
}

/// The laws keep several copies of each rank's gradients, in float64.
bool fits(const Scenario& scenario) {
  return scenario.model.size() <= 8 * kMostRegionElements / scenario.ranks;
}

/// The shape of the plain job's matrix, which is large enough to be compressed.
Shape plain_matrix(const SearchPlan& plan) {
  return plan.plain.back().model.parameters.front().shape;
}

Region region_of(const SearchPlan& plan, Aspect aspect, std::string name, Scenario scenario) {
  return {aspect, std::move(name), {std::move(scenario), plan.subject.name()}};
}

std::vector<Region> dtype_regions(const SearchPlan& plan) {
  std::vector<Region> all;
  for (const DType dtype : {DType::bfloat16, DType::float16, DType::float64}) {
    Scenario scenario = plan.plain.back();
    for (Parameter& parameter : scenario.model.parameters) {
      parameter.dtype = plan.overrides.dtype.value_or(dtype);
    }
    scenario.model = plan.overrides.supported.narrowed(scenario.model);
    const std::optional<Model>& own = plan.overrides.model;
    if (scenario != plan.plain.back() && scenario.model.parameters.front().dtype == dtype &&
        (!own || std::ranges::count(own->parameters, dtype, &Parameter::dtype) > 0)) {
      all.push_back(region_of(plan, Aspect::dtype, std::string(name_of(dtype)), scenario));
    }
  }
  return all;
}

/// A real model repeats its shapes, so one parameter of each stands for all.
std::vector<Region> regions_of_own_model(const SearchPlan& plan) {
  std::vector<Parameter> all = one_of_each_shape(plan.overrides.whole_model()).parameters;
  std::ranges::stable_sort(all, {}, &Parameter::size);
  Model chosen;
  for (const Parameter& parameter : all) {
    if (parameter.size() > 0 && chosen.size() + parameter.size() <= kMostRegionElements) {
      chosen.parameters.push_back(parameter);
    }
  }
  if (chosen.parameters.empty()) {
    return {};
  }
  Scenario scenario = job_on(plan, {plain_matrix(plan)});
  scenario.model = Model::sequential(chosen.parameters);
  return {region_of(
      plan, Aspect::shape,
      "the model's shapes of up to " + counted(chosen.parameters.back().size(), "element"),
      scenario)};
}

std::vector<Region> shape_regions(const SearchPlan& plan) {
  if (plan.overrides.model) {
    return regions_of_own_model(plan);
  }
  // Make each shape as large as the plain matrix, so that it is compressed too.
  const std::int64_t size = plan.plain.back().model.parameters.front().size();
  const std::int64_t rows = divide_up(size, 144);
  const std::vector<Shape> shapes{{size},           {1, size},          {size, 1}, {rows, 12, 12},
                                  {rows, 16, 3, 3}, {rows, 4, 4, 3, 3}, {1}};
  const bool any = !plan.overrides.supported.only_matrices;
  return {region_of(plan, Aspect::shape, any ? "1 to 5 dimensions" : "flat and narrow matrices",
                    job_on(plan, shapes))};
}

/// Has both a vector and a matrix, since many methods treat them differently. The matrix is
/// limited, because linear algebra on a very large or square one is too slow on a CPU.
Region size_region(const SearchPlan& plan, std::int64_t size, std::int64_t least,
                   std::int64_t matrix_size) {
  const auto rows = std::min(static_cast<std::int64_t>(std::sqrt(size)), kMostRegionRows);
  Scenario scenario =
      matrix_size > 0 ? job_on(plan, {{size}, {rows, matrix_size / rows}}) : job_on(plan, {{size}});
  scenario.ranks = scenario.ranks == 3 && !plan.overrides.ranks ? 2 : scenario.ranks;
  Region region = region_of(plan, Aspect::size,
                            counted(scenario.model.parameters.front().size(), "element"), scenario);
  region.at = [=](std::int64_t other) {
    return size_region(plan, other, least, std::min(other, matrix_size));
  };
  region.least = least;
  region.extent = size;
  return region;
}

/// A region for the user's largest parameter that can be run, unless regions_of_own_model() already
/// covers it.
std::vector<Region> regions_of_own_sizes(const SearchPlan& plan) {
  const std::vector<Region> shapes = regions_of_own_model(plan);
  const std::int64_t judged =
      shapes.empty() ? 0 : shapes.front().value.scenario.model.parameters.back().size();
  std::vector<Parameter> parameters = plan.overrides.whole_model().parameters;
  std::ranges::stable_sort(parameters, std::greater(), &Parameter::size);
  std::vector<Region> all;
  for (auto one = parameters.begin(); one != parameters.end() && one->size() > judged; ++one) {
    Region region = size_region(plan, one->size(), one->size() - 1, 0);
    region.value.scenario.model = Model::sequential({*one});
    region.is_too_large = !fits(region.value.scenario);
    if (all.empty() || !region.is_too_large) {
      all.insert(all.begin(), std::move(region));
    }
    if (!all.front().is_too_large) {
      break;
    }
  }
  return all;
}

std::vector<Region> size_regions(const SearchPlan& plan) {
  if (plan.overrides.model) {
    return regions_of_own_sizes(plan);
  }
  std::vector<Region> all;
  std::int64_t least = plan.plain.front().model.parameters.front().size();
  for (const std::int64_t size : kRegionSizes) {
    if (size * plan.plain.back().ranks <= 4 * kMostRegionElements) {
      all.push_back(
          size_region(plan, size, std::exchange(least, size), size <= kRegionSizes[1] ? size : 0));
    }
    if (plan.cases < kCasesForAllRegions) {
      break;
    }
  }
  return all;
}

Region ranks_region(const SearchPlan& plan, std::int64_t ranks) {
  Scenario scenario = job_on(plan, {plain_matrix(plan)});
  scenario.ranks = static_cast<int>(ranks);
  Region region = region_of(plan, Aspect::ranks, counted(ranks, "rank"), scenario);
  region.at = [plan](std::int64_t other) { return ranks_region(plan, other); };
  region.least = plan.plain.back().ranks;
  region.extent = ranks;
  return region;
}

/// A region for a late step. The subject's step counters are advanced to just before `steps`.
Region steps_region(const SearchPlan& plan, std::int64_t steps) {
  constexpr int kRealSteps = 6;
  Scenario scenario = job_on(plan, {plain_matrix(plan)});
  scenario.iterations = std::max(scenario.iterations, 2 * kRealSteps);
  Region region = region_of(plan, Aspect::steps, counted(steps, "step"), scenario);
  region.value.skipped_steps = std::max(static_cast<int>(steps) - kRealSteps, 0);
  return region;
}

Region late_region(const SearchPlan& plan) {
  Scenario scenario = job_on(plan, {plain_matrix(plan)});
  scenario.iterations += scenario.model.size() > kRegionSizes[0]
                             ? kFewestLateSteps
                             : long_run(plan.subject, kFewestLateSteps);
  return region_of(plan, Aspect::steps, counted(scenario.iterations, "step"), scenario);
}

/// Each event comes in a compressed step, and is over before the values are judged.
std::vector<Region> event_regions(const SearchPlan& plan) {
  std::vector<Region> all;
  for (const EventType& type : event_types()) {
    Scenario scenario = job_on(plan, {plain_matrix(plan), {40}});
    Event event = event_at(type, scenario.iterations - 1, kEvery);
    // The job then has whole nodes, if DDP's group has.
    event.value = type.name == "sub-group" ? scenario.ranks : event.value;
    add_event(scenario, event);
    scenario.iterations += 2;
    scenario.ddp.find_unused_parameters |= !is_valid(scenario);
    // A textbook method never recovers from an overflow, and `overflow` says whether this one must.
    // In 16 bits, a small step is lost against the weights.
    const bool rounds_away =
        type.name == "weights" && traits(scenario.model.parameters.front().dtype).bytes == 2;
    if (!type.overflows && !rounds_away && !plan.overrides.skipped_events.contains(type.name) &&
        is_valid(scenario)) {
      all.push_back(region_of(plan, Aspect::event, type.name, scenario));
    }
  }
  return all;
}

std::vector<Region> regions_in(const SearchPlan& plan, Aspect aspect) {
  switch (aspect) {
    case Aspect::dtype:
      return dtype_regions(plan);
    case Aspect::shape:
      return shape_regions(plan);
    case Aspect::size:
      return size_regions(plan);
    case Aspect::ranks:
      return plan.overrides.ranks
                 ? std::vector<Region>()
                 : std::vector{ranks_region(
                       plan, kRegionRanks / (plan.cases < kCasesForAllRegions ? 2 : 1))};
    case Aspect::steps:
      return {late_region(plan)};
    case Aspect::event:
      return event_regions(plan);
    default:
      return {};
  }
}

}  // namespace

Model law_model(DType dtype, std::int64_t side) {
  return Model::sequential({{"matrix", {side, side}, dtype},
                            {"vector", {side}, dtype},
                            {"tiny", {3}, dtype},
                            {"twin", {side, side}, dtype}});
}

std::vector<Region> plain_regions(const SearchPlan& plan) {
  std::vector<Region> all;
  for (const Scenario& scenario : plan.plain) {
    const Parameter& matrix = scenario.model.parameters.front();
    all.push_back(region_of(plan, Aspect::plain,
                            fmt::format("{} of {} on {}", counted(matrix.size(), "element"),
                                        name_of(matrix.dtype), counted(scenario.ranks, "rank")),
                            scenario));
  }
  const bool is_quick = plan.subject.capabilities().speed != Capabilities::Speed::interpreted;
  const std::int64_t varied = is_quick ? plan.cases / kCasesPerVariedCase : 0;
  for (Case& value : varied_law_cases(plan.subject, plan.overrides, plan.seed,
                                      std::min(varied, kMostVariedCases))) {
    all.push_back({Aspect::options, "", std::move(value)});
  }
  return all;
}

std::optional<Region> region_past(const SearchPlan& plan, const Threshold& threshold) {
  const std::int64_t value = threshold.value;
  switch (threshold.quantity) {
    case Threshold::Quantity::elements:
      if (!fits(size_region(plan, value, 0, 0).value.scenario)) {
        return std::nullopt;
      }
      return size_region(plan, value, value - 1,
                         value <= 2 * kMostRegionElements ? value + kMostRegionRows : 0);
    case Threshold::Quantity::ranks:
      return value <= kMostRegionRanks ? std::optional(ranks_region(plan, value)) : std::nullopt;
    default:
      return value <= std::numeric_limits<int>::max() ? std::optional(steps_region(plan, value))
                                                      : std::nullopt;
  }
}

std::vector<Region> black_box_regions(const SearchPlan& plan) {
  return plan.subject.capabilities().has_contract ? std::vector<Region>() : plain_regions(plan);
}

std::vector<Region> regions_of(const SearchPlan& plan, std::initializer_list<Aspect> aspects) {
  std::vector<Region> all = plain_regions(plan);
  // With a contract, every generated case already has its results bounded.
  if (plan.plain.empty() || plan.subject.capabilities().has_contract) {
    return all;
  }
  const bool waits_long = plan.plain.back().iterations > kLongestShortWarmUp + 1;
  for (const Aspect aspect : aspects) {
    std::vector<Region> some = regions_in(plan, aspect);
    // Each run has to wait out the warm-up or the period, so there is time for only a few.
    if (waits_long) {
      const bool is_kept = aspect == Aspect::dtype || aspect == Aspect::size;
      some.erase(some.begin() + (is_kept && !some.empty() ? 1 : 0), some.end());
    }
    std::ranges::move(some, std::back_inserter(all));
  }
  return all;
}

}  // namespace gradrig
