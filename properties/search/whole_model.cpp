#include "properties/search/whole_model.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "properties/cases/first_cases.hpp"
#include "properties/cases/generators.hpp"
#include "properties/cases/layouts.hpp"
#include "properties/cases/model_parts.hpp"
#include "properties/cases/regions.hpp"
#include "properties/state/plain_residual.hpp"
#include "sim/base/text.hpp"

namespace gradrig {
namespace {

/// A larger model runs whole on one rank, and on several with one parameter of each shape.
constexpr std::int64_t kMostElementsOnTwoRanks = 1 << 25;

/// Some methods compress only on certain ranks, such as two nodes of eight.
int fewest_ranks_that_compress(const Search& search) {
  const std::optional<Scenario> least = least_compressed(search.subject, search.seeded);
  return least ? least->ranks : 2;
}

/// Returns whether any step was compressed. Throws UnsupportedError if the subject refuses it.
bool run_job(Search& search, Scenario scenario) {
  // Two compressed steps follow the rebuild, so that one starts from what the other kept.
  scenario.iterations = std::max(warm_up(scenario, search.subject), 1) + 2;
  scenario.seed = search.campaign.seed % 1'000'000;
  search.seeded.make_room(scenario);
  search.seeded.apply(scenario);
  require_supported(scenario, search.subject);
  Case value{.scenario = std::move(scenario), .hook = search.subject.name(), .brief = true};
  value.stand_in = !value.scenario.has("join");
  value.must_recover = search.seeded.has_float16();

  Selection properties = for_generated_cases(search.open());
  if (!search.campaign.selective) {
    std::erase_if(properties, [](const Property* property) {
      return property->runs_again && property->name != "backend";
    });
  }
  // Following a black box's residual takes some 100 bytes for each element.
  const Property* conservation = &property_named("conservation");
  const Capabilities& capabilities = search.runner.capabilities;
  const bool tries_plain_residual = !capabilities.has_contract &&
                                    capabilities.expected.error_feedback && properties.size() > 1 &&
                                    std::erase(properties, conservation) > 0;
  std::optional<PlainResidual> residual(std::in_place);
  const Case given = value;
  const Examination examination =
      search.examine(value, {.properties = properties, .on_step = [&](const Step& step) {
                               if (tries_plain_residual) {
                                 residual->add(step);
                               }
                             }});
  const bool is_settled = residual->holds() || examination.failed();
  residual.reset();
  search.record(value, examination);
  if (!is_settled && !search.ended()) {
    value = given;
    search.record(value, search.examine(value, {.properties = {conservation}}));
  }
  return examination.run.compressed_iterations() > 0;
}

/// Says on how many ranks it ran. Empty if the subject refuses them all.
std::optional<std::string> run_on_fewest(Search& search, const Model& model, int least) {
  for (const int ranks : {least, 2 * least, 4 * least, 8 * least}) {
    try {
      const bool compressed = run_job(search, {model, ranks});
      search.report.model_refusal.clear();
      return counted(ranks, "rank") + (compressed ? "" : ", where nothing was compressed");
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

}  // namespace

bool can_take_parts(const Subject& subject, ScenarioOverrides overrides) {
  const auto names_a_parameter = [](const Event& event) { return event.where.parameter != kEvery; };
  if (!overrides.model || overrides.model->size() <= kLongTensor ||
      std::ranges::any_of(overrides.events, names_a_parameter)) {
    return false;
  }
  if (subject.capabilities().has_contract) {
    return true;
  }
  // Code may look its parameters up by name, or know the model's buckets.
  overrides.takes_parts = true;
  const Model part = overrides.model_for(law_model(DType::float32));
  for (const int ranks : {2, 4, 8, 1}) {
    try {
      Simulation simulation({part, overrides.ranks.value_or(ranks), 2}, subject);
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

Scenario whole_model_job(const ScenarioOverrides& overrides) {
  const Model model = overrides.whole_model();
  return {model, overrides.ranks.value_or(model.size() > kMostElementsOnTwoRanks ? 1 : 2)};
}

void run_whole_model(Search& search) {
  CampaignReport& report = search.report;
  // A failure's small case says more, and the verdict is settled.
  if (!search.seeded.takes_parts || search.campaign.shard.index != 0 || search.ended() ||
      !report.failures().empty()) {
    return;
  }
  const Scenario whole = whole_model_job(search.seeded);
  const int several = search.seeded.ranks.value_or(fewest_ranks_that_compress(search));
  std::string of_shapes;
  if (whole.ranks < several) {
    const auto ranks = run_on_fewest(search, one_of_each_shape(whole.model), several);
    if (!ranks || search.ended() || !report.failures().empty()) {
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
