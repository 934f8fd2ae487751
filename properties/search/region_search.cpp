#include "properties/search/region_search.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "properties/faults.hpp"
#include "properties/traits/plain_jobs.hpp"
#include "sim/base/text.hpp"
#include "sim/subject/memory_limit.hpp"

namespace gradrig {
namespace {

/// Each threshold may take seconds, and crossing one may reveal another.
constexpr std::size_t kMostThresholds = 8;

/// Regions run in turns: the laws' plain jobs, then the rest, then one turn for each size. A
/// property that has failed is left out of later turns, as between batches.
std::int64_t turn_of(const Property* property, const Region& region) {
  if (region.aspect == Aspect::size) {
    return region.extent;
  }
  return region.aspect == Aspect::plain && !property->takes_generated_cases ? 0 : 1;
}

}  // namespace

bool is_ruled_out(const Threshold& threshold, const ScenarioOverrides& overrides) {
  const std::array fixed{overrides.model.has_value(), overrides.ranks.has_value(),
                         overrides.iterations.has_value()};
  return fixed[static_cast<std::size_t>(threshold.quantity)];
}

RegionSearch::RegionSearch(Search& search)
    : search_(search),
      plan_{search.subject,        search.seeded, search.campaign.seed, search.campaign.cases, {},
            search.report.apparent} {
  Selection planned = search.open();
  std::erase_if(planned, [&](const Property* property) {
    const bool is_for_this_shard = search.campaign.shard.index == 0 ||
                                   std::ranges::count(search.campaign.required, property) > 0;
    return property->regions == nullptr || !is_for_this_shard;
  });
  if (planned.empty() || search.report.cases == 0) {
    return;
  }
  plan_.plain = plain_jobs(search.subject, search.runner.measured, search.seeded, plan_.seed);
  for (const Property* property : planned) {
    for (Region& region : property->regions(plan_)) {
      turns_[turn_of(property, region)].push_back({property, std::move(region)});
    }
  }
}

void RegionSearch::run_plain() {
  if (turns_.contains(0)) {
    run_next_turn();
  }
}

void RegionSearch::run_rest() {
  while (!turns_.empty() || aim_at_thresholds()) {
    run_next_turn();
  }
  // Do not report a late step as judged if its threshold is still unreached. The code may compare a
  // counter other than those that were advanced.
  for (const Threshold& threshold : search_.subject.unreached().thresholds) {
    for (PropertyReport& row : search_.report.properties) {
      std::erase_if(row.regions, [&](const RegionReport& region) {
        return region.name == counted(threshold.value, "step");
      });
    }
  }
}

bool RegionSearch::aim_at_thresholds() {
  if (plan_.plain.empty() || search_.ended() || !search_.report.failures().empty()) {
    return false;
  }
  for (const Threshold& threshold : search_.subject.unreached().thresholds) {
    const std::optional<Region> region =
        is_ruled_out(threshold, search_.seeded) ? std::nullopt : region_past(plan_, threshold);
    if (!region || aimed_at_.size() == kMostThresholds ||
        !aimed_at_.emplace(threshold.quantity, threshold.value).second) {
      continue;
    }
    for (const PropertyReport& row : search_.report.properties) {
      // Only for properties that already have a region of this aspect, or a size region.
      const auto is_like = [&](const RegionReport& other) {
        return other.aspect == region->aspect || other.aspect == Aspect::size;
      };
      if (std::ranges::any_of(row.regions, is_like)) {
        turns_[turn_of(row.property, *region)].push_back({row.property, *region});
      }
    }
  }
  return !turns_.empty();
}

void RegionSearch::run_next_turn() {
  const Selection properties = search_.open();
  std::vector<Job> jobs = std::move(turns_.extract(turns_.begin()).mapped());
  std::erase_if(jobs,
                [&](const Job& job) { return std::ranges::count(properties, job.property) == 0; });
  // These properties can explain a region that gave no results. Not needed if something has failed.
  Selection others =
      search_.report.failures().empty() ? for_generated_cases(properties) : Selection();
  std::erase_if(others, [](const Property* property) { return property->runs_again; });
  std::int64_t done = 0;
  if (!too_slow_ && !jobs.empty()) {
    done = search_.until_a_hang(std::ssize(jobs), [&](std::int64_t i) {
      run(jobs[i], others);
      return jobs[i].outcome.hung();
    });
    too_slow_ = jobs[done - 1].outcome.hung();
  }
  for (std::int64_t i = 0; i < std::ssize(jobs) && !search_.ended(); ++i) {
    if (i >= done) {
      jobs[i] = {jobs[i].property, jobs[i].region};
    }
    if (!search_.row_of(jobs[i].property).counterexample) {
      record(jobs[i]);
    }
  }
}

void RegionSearch::run(Job& job, const Selection& others) {
  const Region& region = job.region;
  if (region.is_too_large) {
    return;
  }
  // Run large regions one at a time, or memory would grow with the number of cores.
  std::unique_lock lock(large_job_, std::defer_lock);
  if (is_large(region.value.scenario)) {
    lock.lock();
  }
  Case value = region.value;
  const auto examined = [&](const ExamineOptions& options) {
    value.stand_in = !value.scenario.has("join");
    return search_.examine(value, options);
  };
  bool has_finding = false;
  const auto keep = [&](const Step& step) {
    has_finding |= std::ranges::any_of(step.kernel_findings,
                                       [](const Fault& found) { return found.excuse.empty(); });
    if (step.iteration == std::ssize(job.steps) && step.iteration < region.recorded_steps) {
      job.steps.push_back(step);
    }
  };
  try {
    const Examination& examination = job.outcome.examination =
        examined({.properties = {job.property}, .stops_early = true, .on_step = keep});
    if (region.aspect == Aspect::size && job.outcome.hung()) {
      return;  // Not a hang: code such as a loop over the elements is too slow at this size.
    }
    const Finding& finding = examination.findings.front();
    const bool unusable = examination.run.fault || finding.tally.inconclusive > 0 || has_finding;
    // With the user's own model, a fault that needs nothing but another model is no failure.
    const bool is_users_job = !search_.seeded.model || region.aspect > Aspect::options;
    if (unusable && !finding.failure && !others.empty() && is_users_job) {
      value.brief = true;
      job.as_generated = examined({.properties = others});
    }
    job.outcome.value = std::move(value);
  } catch (const UnsupportedError& error) {
    if (region.aspect == Aspect::plain) {
      job.refusals.add(error);
    }
  }
}

void RegionSearch::record(Job& job) {
  const Region& region = job.region;
  CampaignReport& report = search_.report;
  PropertyReport& row = search_.row_of(job.property);
  row.regions.push_back({region.aspect, region.name, false});
  refusals.add(job.refusals);
  if (!job.outcome.value) {
    return;
  }
  const Case& value = *job.outcome.value;
  if (job.as_generated && job.as_generated->failed()) {
    search_.record(value, *job.as_generated);
    return;
  }
  Examination& examination = job.outcome.examination;
  if (const std::optional<Fault>& fault =
          (job.as_generated ? *job.as_generated : examination).run.fault;
      fault && fault->excuse.empty()) {
    report.other_faults.insert(fmt::format(
        "{} {}, {}", region.aspect > Aspect::options ? "with" : "on",
        region.aspect > Aspect::options ? region.name : counted(value.scenario.ranks, "rank"),
        with_last_line(*fault)));
  }
  examination.run.fault.reset();
  report.notes.insert(examination.run.notes.begin(), examination.run.notes.end());
  Tally& tally = examination.findings.front().tally;
  row.regions.back().judged = tally.checked > 0 && tally.inconclusive == 0;
  // An inconclusive region is only listed as not judged. The plain job alone must be conclusive.
  if (region.aspect > Aspect::options) {
    tally.inconclusive = 0;
  }
  search_.record(value, examination);
  if (row.counterexample) {
    row.counterexample->region = region;
  } else if (region.aspect == Aspect::plain && job.property->takes_generated_cases &&
             tally.checked > 0) {
    // Try the canaries on the property's own case, which is more sensitive than generated ones.
    AcceptedCase start{value, examination.run.compressed_iterations() > 0, std::move(job.steps)};
    if (!start.steps.empty()) {
      start.value.scenario.iterations = static_cast<int>(start.steps.size());
    }
    search_.accepted[job.property] = {std::move(start)};
  }
}

}  // namespace gradrig
