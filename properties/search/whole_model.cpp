#include "properties/search/whole_model.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "properties/cases/first_cases.hpp"
#include "properties/cases/generators.hpp"
#include "properties/cases/layouts.hpp"
#include "properties/cases/model_parts.hpp"
#include "properties/state/plain_residual.hpp"
#include "sim/base/text.hpp"
#include "sim/scenario/event_type.hpp"
#include "sim/subject/memory_limit.hpp"

namespace gradrig {
namespace {

/// A larger model runs whole on one rank, and on several with one parameter of each shape.
constexpr std::int64_t kMostElementsOnTwoRanks = 1 << 25;

/// Some methods compress only on certain ranks, such as two nodes of eight.
int fewest_ranks_that_compress(const Search& search) {
  const std::optional<Scenario> least = least_compressed(search.subject, search.seeded);
  return least ? least->ranks : 2;
}

/// Two compressed steps follow the rebuild, so that one starts from what the other kept.
Scenario job_on(const Search& search, const Model& model, int ranks) {
  Scenario scenario{.model = model, .ranks = ranks, .seed = search.campaign.seed % 1'000'000};
  scenario.iterations = std::max(warm_up(scenario, search.subject), 1) + 2;
  search.seeded.make_room(scenario);
  search.seeded.apply(scenario);
  return scenario;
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

/// Those that need a second run only if the user has named them.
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

/// The generated cases have the smallest parameters, and much code takes another path for large
/// ones. Each event comes in the first compressed step, to the largest parameter of the part.
void run_events_on_large_part(Search& search, int ranks) {
  const Model part = large_part(search.seeded.whole_model());
  const auto largest = static_cast<int>(
      std::ranges::max_element(part.parameters, {}, &Parameter::size) - part.parameters.begin());
  std::vector<Scenario> jobs;
  for (const EventType& type : event_types()) {
    Scenario scenario = job_on(search, part, ranks);
    Event event =
        event_at(type, warm_up(scenario, search.subject), type.name == "zeros" ? kEvery : 0);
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
  for (Scenario& scenario : jobs) {
    try {
      if (!is_settled(search)) {
        Case value = case_of(search, std::move(scenario));
        search.record(value, search.examine(value, {.properties = properties_for(search)}));
      }
    } catch (const UnsupportedError&) {
      continue;  // The generated cases have reported it.
    }
  }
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
  for (const int ranks : {least, 2 * least, 4 * least, 8 * least}) {
    try {
      const Case value = case_of(search, job_on(search, model, ranks));
      const bool compressed = run_job(search, value);
      search.whole_model_is_idle = search.whole_model_is_idle && !compressed;
      search.report.model_refusal.clear();
      return counted(value.scenario.ranks, "rank") +
             (compressed ? "" : ", where nothing was compressed");
    } catch (const UnsupportedError& error) {
      std::string& refusal = search.report.model_refusal;
      refusal = ranks == least ? error.what() : refusal;
      if (search.seeded.ranks) {
        break;
      }
    }
  }
  return std::nullopt;
}

bool runs_on(const Subject& subject, const Model& model, std::optional<int> given_ranks) {
  for (const int ranks : given_ranks ? std::vector{*given_ranks} : std::vector{2, 4, 8, 1}) {
    try {
      Simulation simulation({model, ranks, 2}, subject);
      while (!simulation.done()) {
        simulation.step();
      }
      if (!simulation.failed()) {
        return true;
      }
    } catch (const InputError&) {
      continue;
    }
  }
  return false;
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
  return !second.parameters.empty() && runs_on(subject, first, overrides.ranks) &&
         runs_on(subject, second, overrides.ranks);
}

Scenario whole_model_job(const ScenarioOverrides& overrides) {
  const Model model = overrides.whole_model();
  return {model, overrides.ranks.value_or(model.size() > kMostElementsOnTwoRanks ? 1 : 2)};
}

void run_whole_model(Search& search) {
  CampaignReport& report = search.report;
  if (!search.seeded.takes_parts || search.campaign.shard.index != 0) {
    return;
  }
  const int several = search.seeded.ranks.value_or(fewest_ranks_that_compress(search));
  run_events_on_large_part(search, several);
  // A failure's small case says more.
  if (is_settled(search)) {
    return;
  }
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
  if (const auto ranks = run_on_fewest(search, whole.model, whole.ranks)) {
    report.notes.insert(fmt::format(
        "the generated cases had a few of the model's {} each; the whole model ran once, on {}{}",
        counted(std::ssize(whole.model.parameters), "parameter"), *ranks, of_shapes));
  }
}

}  // namespace gradrig
