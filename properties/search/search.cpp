#include "properties/search/search.hpp"

#include <algorithm>
#include <atomic>

#include "properties/search/confirmation.hpp"
#include "properties/search/coverage.hpp"
#include "sim/base/parallel.hpp"
#include "sim/scenario/event_type.hpp"
#include "sim/subject/memory_limit.hpp"

namespace gradrig {
namespace {

constexpr std::size_t kMostAcceptedCases = 96;

/// Restricts the campaign to what the subject can run.
Campaign restricted(Campaign campaign, const CaseRunner& runner) {
  const Capabilities& capabilities = runner.capabilities;
  ScenarioOverrides& overrides = campaign.overrides;
  campaign.threads = capabilities.thread_safe ? campaign.threads : 1;
  overrides.supported = runner.measured.supported;
  overrides.any_ddp = capabilities.any_ddp;
  for (const EventType& type : event_types()) {
    if (capabilities.skipped_events.contains(type.name) ||
        (type.needs_model && !runner.interpreted()) ||
        (runner.measured.unmet_events.contains(type.name) && !overrides.asks_for(type.name))) {
      overrides.skipped_events.insert(type.name);
    }
  }
  return campaign;
}

/// Each canary runs a case again, so a large one is kept only if no other can serve.
void keep_for_canaries(std::vector<AcceptedCase>& kept, const Case& value, bool compressed) {
  if (kept.size() < (is_large(value.scenario) ? 1 : kMostAcceptedCases) ||
      (compressed && std::ranges::none_of(kept, &AcceptedCase::compressed))) {
    kept.push_back({value, compressed});
  }
}

}  // namespace

Search::Search(const Subject& subject, Campaign given)
    : runner(subject, given.overrides.seeded(), given.interruption),
      campaign(restricted(std::move(given), runner)),
      seeded(campaign.overrides.seeded()),
      subject(runner.subject()) {
  for (const Property* property : campaign.properties) {
    report.properties.push_back({property});
  }
  report.met.resize(coverage_points().size());
  report.required = campaign.required;
  report.skipped_steps = runner.measured.skipped_steps;
  for (const auto& [kind, fault] : runner.measured.unmet_events) {
    if (seeded.skipped_events.contains(kind)) {
      report.limits[kind + " parameters"] = fault;
    }
  }
}

Selection Search::open() const {
  Selection properties;
  for (const PropertyReport& row : report.properties) {
    if (!row.counterexample && !ended()) {
      properties.push_back(row.property);
    }
  }
  return properties;
}

PropertyReport& Search::row_of(const Property* property) {
  return *std::ranges::find(report.properties, property, &PropertyReport::property);
}

Examination Search::examine(Case& value, const ExamineOptions& options) {
  Examination examination =
      runner.capabilities.has_contract
          ? runner(value, options)
          : examine_and_confirm(value, options, runner, campaign.overrides.asks_for("resume"));
  if (is_large(value.scenario)) {
    return_free_memory();
  }
  return examination;
}

bool Search::record(const Case& value, const Examination& examination) {
  // The property that would report a crash has been left out. That must not make a pass.
  const std::optional<Fault>& fault = examination.run.fault;
  const bool crashed =
      fault && fault->excuse.empty() && report.failures().empty() && !examination.failed();
  const bool was_compressed = examination.run.compressed_iterations() > 0;
  compressed = compressed || was_compressed;
  if (const int ranks = value.scenario.ranks; was_compressed && value.scenario.events.empty()) {
    std::optional<int>& fewest = report.fewest_compressing_ranks;
    fewest = std::min(ranks, fewest.value_or(ranks));
  }
  many_ranks_ran = many_ranks_ran || value.scenario.ranks > 1;
  trace_ran = trace_ran || value.scenario.trace;
  bool conclusive = true;
  for (Finding finding : examination.findings) {
    PropertyReport& row = row_of(finding.property);
    if (row.counterexample) {
      continue;
    }
    Tally& tally = finding.tally;
    if (!tally.limit.empty()) {
      report.limits.try_emplace(std::exchange(tally.limit, ""), std::exchange(tally.warning, ""));
    }
    // Ignore inconclusive results for inferred guarantees.
    tally.inconclusive = (value.apparent ? 0 : tally.inconclusive) + (crashed ? 1 : 0);
    row.add(finding);
    conclusive = conclusive && tally.inconclusive == 0;
    if (finding.failure) {
      row.counterexample = {value, examination.run, *finding.failure, report.cases};
      const std::string& code = finding.failure->violation.code;
      is_cut_short = is_cut_short || campaign.fail_fast || code == "crash" || code == "hang";
    } else if (tally.checked > 0) {
      keep_for_canaries(accepted[row.property], value, was_compressed);
    }
  }
  return conclusive;
}

std::int64_t Search::until_a_hang(std::int64_t count,
                                  const std::function<bool(std::int64_t)>& job) const {
  std::vector<std::atomic<bool>> hung(count);
  parallel_for(campaign.threads, count, [&](std::int64_t i) {
    hung[i] = std::find(hung.begin(), hung.begin() + i, true) == hung.begin() + i && job(i);
  });
  return std::min(count, std::ranges::find_if(hung, [](const auto& one) { return one.load(); }) -
                             hung.begin() + 1);
}

}  // namespace gradrig
