#include "properties/search/refusals.hpp"

#include <algorithm>
#include <ranges>

#include "properties/cases/experiments.hpp"
#include "sim/base/text.hpp"
#include "sim/scenario/bucketing.hpp"

namespace gradrig {
namespace {

constexpr std::size_t kMostReportedRefusals = 8;

/// The first feature whose removal stops the refusal with this message. Gradient values are not a
/// feature of a job, so they are never the cause.
std::optional<std::string> cause_of(const std::string& words, const Case& original,
                                    CaseRunner& runner) {
  const Scenario& refused = original.scenario;
  std::vector<Experiment> experiments = experiments_on(refused);
  Scenario reshaped = refused;
  for (Parameter& parameter : reshaped.model.parameters) {
    parameter.shape = {16, 256};
  }
  if (!refused.trace) {
    experiments.push_back({.feature = "shapes other than 16x256", .scenario = reshaped});
  }
  for (const int ranks : {2, 8}) {
    if (!refused.trace && ranks != refused.ranks) {
      experiments.push_back(
          {.feature = counted(refused.ranks, "rank"), .scenario = with_ranks(refused, ranks)});
    }
  }
  for (const Experiment& experiment : experiments) {
    Case value = original;
    value.scenario = experiment.scenario;
    try {
      if (experiment.is_of_values || !is_valid(value.scenario) ||
          runner(value, {.properties = {&property_named("shapes")}}).run.fault) {
        continue;
      }
    } catch (const UnsupportedError& error) {
      if (wording(error.what()) == words) {
        continue;
      }
    }
    return experiment.feature;
  }
  return std::nullopt;
}

}  // namespace

void Refusals::add(const UnsupportedError& error, const Case* value) {
  const bool is_own = value != nullptr && dynamic_cast<const Refusal*>(&error) != nullptr;
  ++entries_
        .try_emplace(wording(error.what()), error.what(),
                     is_own ? std::optional(*value) : std::nullopt)
        .first->second.count;
}

void Refusals::add(const Refusals& other) {
  for (const auto& [words, entry] : other.entries_) {
    entries_.try_emplace(words, entry.text, entry.value).first->second.count += entry.count;
  }
}

std::int64_t Refusals::count() const {
  std::int64_t all = 0;
  for (const Entry& entry : entries_ | std::views::values) {
    all += entry.count;
  }
  return all;
}

std::string Refusals::commonest() const {
  return entries_.empty() ? ""
                          : std::ranges::max(entries_ | std::views::values, {}, &Entry::count).text;
}

void Refusals::report_to(Search& search) const {
  CampaignReport& report = search.report;
  // A contract only refuses options that the search generated, which is not worth reporting.
  if (search.runner.capabilities.has_contract) {
    return;
  }
  for (const auto& [words, entry] : entries_) {
    std::string text = entry.text;
    if (entry.value && report.complete) {
      const std::optional<std::string> cause = cause_of(words, *entry.value, search.runner);
      text += cause ? "; that is for " + *cause : "";
      report.refused_without_cause += cause ? 0 : entry.count;
    }
    if (report.refusals.size() < kMostReportedRefusals &&
        std::ranges::count(report.refusals, words, wording) == 0) {
      report.refusals.push_back(std::move(text));
    }
  }
}

}  // namespace gradrig
