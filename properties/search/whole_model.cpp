#include "properties/search/whole_model.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "properties/cases/first_cases.hpp"
#include "properties/cases/generators.hpp"
#include "properties/cases/model_parts.hpp"
#include "properties/state/plain_residual.hpp"
#include "sim/base/text.hpp"
#include "sim/scenario/event_type.hpp"
#include "sim/subject/memory_limit.hpp"

namespace gradrig {
namespace {

/// A larger model runs whole on one rank, and on several with one parameter of each shape.
constexpr std::int64_t kMostElementsOnTwoRanks = 1 << 25;

/// The longest warm-up that a job waits for, as iterations times ranks times elements.
constexpr std::int64_t kMostWarmUpElements = 1 << 25;

/// Some methods compress only on certain ranks, such as two nodes of eight.
int fewest_ranks_that_compress(const Search& search) {
  if (const std::optional<Scenario> least = least_compressed(search.subject, search.seeded)) {
    return least->ranks;
  }
  return search.runner.measured.compresses
             ? 2
             : std::max(2, search.report.fewest_compressing_ranks.value_or(2));
}

/// 0 if the warm-up would take too long, unless the user has given the iterations.
int first_compressed(const Search& search, const Scenario& scenario) {
  const int steps = whole_warm_up(scenario, search.subject);
  const bool waits = steps <= kLongestShortWarmUp || search.seeded.iterations ||
                     scenario.model.size() * scenario.ranks * steps <= kMostWarmUpElements;
  return waits ? steps : 0;
}

/// Two compressed steps follow the rebuild, so that one starts from what the other kept.
Scenario job_on(const Search& search, const Model& model, int ranks) {
  Scenario scenario{.model = model, .ranks = ranks, .seed = search.campaign.seed % 1'000'000};
  scenario.iterations = std::max(first_compressed(search, scenario), 1) + 2;
  search.seeded.make_room(scenario);
  search.seeded.apply(scenario);
  return scenario;
}

/// A subject may refuse some numbers of ranks.
std::vector<int> ranks_to_try(const Search& search, int least) {
  return search.seeded.ranks ? std::vector{least}
                             : std::vector{least, 2 * least, 4 * least, 8 * least};
}

/// Throws UnsupportedError if the subject refuses it.
Case case_of(const Search& search, Scenario scenario) {
  require_supported(scenario, search.subject);
  require_memory(3 * estimated_bytes(scenario, search.subject, Detail::everything));
  const bool stands_in = !scenario.has("join");
  return {.scenario = std::move(scenario),
          .hook = search.subject.name(),
          .stand_in = stands_in,
          .brief = true,
          .must_recover = search.seeded.has_float16()};
}

/// Leaves out the properties that need a second run, unless the user has named them.
Selection properties_for(const Search& search) {
  Selection properties = for_generated_cases(search.open());
  std::erase_if(properties, [&](const Property* property) {
    return property->runs_again && property->name != "backend" && !search.campaign.selective;
  });
  return properties;
}

bool is_settled(const Search& search) {
  return search.ended() || !search.report.failures().empty();
}

/// Each event comes in the first compressed step, to the largest parameter of the part.
std::vector<Scenario> jobs_with_events(const Search& search, const Model& part, int ranks) {
  const auto largest = static_cast<int>(
      std::ranges::max_element(part.parameters, {}, &Parameter::size) - part.parameters.begin());
  std::vector<Scenario> jobs;
  for (const EventType& type : event_types()) {
    Scenario scenario = job_on(search, part, ranks);
    Event event =
        event_at(type, first_compressed(search, scenario), type.name == "zeros" ? kEvery : 0);
    event.where.parameter = event.where.parameter == kEvery ? kEvery : largest;
    add_event(scenario, event);
    scenario.ddp.bucket_cap_mb = 0;
    scenario.ddp.find_unused_parameters = !is_valid(scenario);
    scenario.schedule = jobs.size() % 2 == 0 ? Schedule::ordered : Schedule::overlapped;
    scenario.workers = 8;
    search.seeded.apply(scenario);
    if (scenario.has(type.name) && !type.needs_model && type.name != "overflow" &&
        is_valid(scenario)) {
      jobs.push_back(std::move(scenario));
    }
  }
  return jobs;
}

/// The generated cases have the smallest parameters, and much code takes another path for large
/// ones. Returns the refusals on the first number of ranks where any job ran.
Refusals run_events_on_large_part(Search& search, int least) {
  const Model part = large_part(search.seeded.whole_model());
  Refusals refusals;
  for (const int ranks : ranks_to_try(search, least)) {
    const std::vector<Scenario> jobs = jobs_with_events(search, part, ranks);
    refusals = {};
    for (const Scenario& scenario : jobs) {
      if (is_settled(search)) {
        break;
      }
      try {
        Case value = case_of(search, scenario);
        search.record(value, search.examine(value, {.properties = properties_for(search)}));
      } catch (const UnsupportedError& error) {
        refusals.add(error);
      }
    }
    if (jobs.empty() || refusals.count() < std::ssize(jobs)) {
      return refusals;
    }
  }
  search.report.model_refusal =
      "every event on a large parameter was refused: " + refusals.commonest();
  return refusals;
}

/// Returns whether any step was compressed.
bool run_job(Search& search, const Case& given) {
  Selection properties = properties_for(search);
  // Following a black box's residual takes some 100 bytes for each element.
  const Property* conservation = &property_named("conservation");
  const Capabilities& capabilities = search.runner.capabilities;
  const bool tries_plain_residual = !capabilities.has_contract &&
                                    capabilities.expected.error_feedback && properties.size() > 1 &&
                                    std::erase(properties, conservation) > 0;
  std::optional<PlainResidual> residual(std::in_place);
  Case value = given;
  const Examination examination =
      search.examine(value, {.properties = properties, .on_step = [&](const Step& step) {
                               if (tries_plain_residual) {
                                 residual->add(step);
                               }
                             }});
  const bool is_decided = residual->holds() || examination.failed();
  residual.reset();
  search.record(value, examination);
  if (!is_decided && !search.ended()) {
    value = given;
    search.record(value, search.examine(value, {.properties = {conservation}}));
  }
  return examination.run.compressed_iterations() > 0;
}

/// Says on how many ranks it ran. Empty if the subject refuses them all.
std::optional<std::string> run_on_fewest(Search& search, const Model& model, int least) {
  std::string first_refusal;
  for (const int ranks : ranks_to_try(search, least)) {
    try {
      const Case value = case_of(search, job_on(search, model, ranks));
      const bool compressed = run_job(search, value);
      search.whole_model_is_idle = search.whole_model_is_idle && !compressed;
      return counted(value.scenario.ranks, "rank") +
             (compressed ? "" : ", where nothing was compressed");
    } catch (const UnsupportedError& error) {
      first_refusal = ranks == least ? error.what() : first_refusal;
    }
  }
  search.report.model_refusal = "the whole model was refused: " + first_refusal;
  return std::nullopt;
}

void run_whole(Search& search, int several) {
  const Scenario whole = whole_model_job(search.seeded);
  search.whole_model_is_idle = true;
  std::string of_shapes;
  if (whole.ranks < several) {
    const auto ranks = run_on_fewest(search, one_of_each_shape(whole.model), several);
    if (!ranks || is_settled(search)) {
      return;
    }
    of_shapes = ", and one parameter of each shape on " + *ranks;
  }
  const auto ranks = run_on_fewest(search, whole.model, whole.ranks);
  if (!ranks) {
    return;
  }
  std::set<std::string>& notes = search.report.notes;
  notes.insert(fmt::format(
      "the generated cases had a few of the model's {} each; the whole model ran once, on {}{}",
      counted(std::ssize(whole.model.parameters), "parameter"), *ranks, of_shapes));
  if (const int steps = search.runner.measured.warm_up;
      search.whole_model_is_idle && steps > kLongestShortWarmUp && !is_settled(search)) {
    notes.insert(fmt::format(
        "to take the whole model past the warm-up, shorten that, or give --iterations {}, which is "
        "slow",
        steps + 2));
  }
}

}  // namespace

Scenario whole_model_job(const ScenarioOverrides& overrides) {
  const Model model = overrides.whole_model();
  return {model, overrides.ranks.value_or(model.size() > kMostElementsOnTwoRanks ? 1 : 2)};
}

Refusals run_whole_model(Search& search) {
  if (!search.seeded.takes_parts || search.campaign.shard.index != 0) {
    return {};
  }
  const int several = search.seeded.ranks.value_or(fewest_ranks_that_compress(search));
  Refusals refusals = run_events_on_large_part(search, several);
  // After a failure, its small case says more than the whole model would.
  if (!is_settled(search)) {
    run_whole(search, several);
  }
  return refusals;
}

}  // namespace gradrig
