#include "properties/search/campaign.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <mutex>

#include "properties/cases/first_cases.hpp"
#include "properties/search/generated_cases.hpp"
#include "properties/search/region_search.hpp"
#include "properties/search/whole_model.hpp"
#include "sim/base/parallel.hpp"
#include "sim/base/text.hpp"

namespace gradrig {
namespace {

/// Whether a claim or the contract says that the subject compresses, if only after a long warm-up.
bool should_compress(const Subject& subject, const ScenarioOverrides& overrides) {
  const Capabilities capabilities = subject.capabilities();
  if (!capabilities.has_contract) {
    return capabilities.expected.error_feedback || capabilities.expected.unbiased;
  }
  return least_compressed(subject, overrides).has_value();
}

ApparentPromises apparent_promises(Search& search) {
  ApparentPromises promises;
  try {
    if (search.runner.measured.runs) {
      promises = ApparentPromises(search.subject, search.seeded);
    }
  } catch (const FaultError& error) {
    search.report.other_faults.insert(error.what());
  }
  search.report.apparent = promises.seen();
  if (const std::optional<double> decay = promises.decay()) {
    search.report.notes.insert(fmt::format(
        "its residual decays by a factor of {:.3g} a step, so it was not held to error-feedback",
        *decay));
  }
  return promises;
}

void run_cases_and_regions(Search& search, GeneratedCases& cases) {
  const Campaign& campaign = search.campaign;
  cases.begin(apparent_promises(search));
  if (!cases.done()) {
    cases.run_batch();
  }
  RegionSearch regions(search);
  regions.run_plain();
  // A failure in the plainest cases is worth knowing at once, and would hide many others.
  if (search.runner.interpreted() && campaign.most_work && !campaign.selective &&
      !search.report.failures().empty() && !search.ended()) {
    search.is_cut_short = true;
    search.report.notes.insert(
        "the search stopped early, since its plainest cases fail; search again after the fix, or "
        "give --cases to go on");
  }
  while (!cases.done()) {
    cases.run_batch();
  }
  regions.run_rest();
  if (const int steps = search.runner.measured.warm_up; steps > kLongestShortWarmUp) {
    search.report.notes.insert(fmt::format(
        "it first compresses after {} steps, so few shapes, ranks and events were tried past that",
        with_commas(steps)));
  }
  search.report.refused = cases.refusals.count();
  cases.refusals.add(run_whole_model(search));
  cases.refusals.add(regions.refusals);
}

void diagnose_failures(Search& search) {
  std::vector<std::pair<const Property*, Counterexample*>> failed;
  for (const PropertyReport* row : search.report.failures()) {
    if (std::optional<Counterexample>& found = search.row_of(row->property).counterexample) {
      failed.emplace_back(row->property, &*found);
    }
  }
  diagnose(failed, search.campaign.overrides, search.runner, search.campaign.threads);
}

void try_canaries_of(PropertyReport& row, std::vector<AcceptedCase> accepted, CaseRunner& runner) {
  row.is_undeclared = std::ranges::all_of(
      accepted, [](const AcceptedCase& one) { return one.value.apparent.has_value(); });
  row.canaries = try_canaries(*row.property, std::move(accepted), runner);
  // An inferred guarantee that accepts a canary is dropped: it is neither a pass nor a doubt.
  if (row.is_undeclared && !row.canaries.doubt.empty()) {
    row = {row.property};
  }
}

/// Runs the canaries and the profile. A fault there has no case to save, but must not end in a
/// pass.
void weigh_passes(Search& search) {
  CampaignReport& report = search.report;
  std::mutex mutex;
  const auto weigh = [&](std::int64_t job) {
    if (job == 0 && report.must_judge_values) {
      // An emulated GPU would take long to give the reference's figures again.
      const std::shared_ptr<const Subject> reference = search.subject.reference();
      report.profile = profile_of(reference ? *reference : search.subject, search.seeded);
    } else if (job > 0 && !report.properties[job - 1].counterexample) {
      PropertyReport& row = report.properties[job - 1];
      if (const auto found = search.accepted.find(row.property); found != search.accepted.end()) {
        try_canaries_of(row, std::move(found->second), search.runner);
      }
    }
  };
  parallel_for(search.campaign.threads, std::ssize(report.properties) + 1, [&](std::int64_t job) {
    try {
      weigh(job);
    } catch (const FaultError& error) {
      const std::scoped_lock lock(mutex);
      report.other_faults.insert(error.what());
    }
  });
}

/// Records what the search could not reach.
void note_gaps(Search& search, const GeneratedCases& cases) {
  CampaignReport& report = search.report;
  report.trace_refused = cases.is_on_trace(search.campaign.shard.index) && !search.trace_ran;
  report.never_compressed =
      (!search.compressed || search.whole_model_is_idle) &&
      (report.fewest_compressing_ranks || should_compress(search.subject, search.seeded));
  report.many_ranks_refused = !search.many_ranks_ran && report.refused > 0 && !search.seeded.ranks;
  if (report.must_judge_values && report.failures().empty()) {
    report.unreached = search.subject.unreached();
    std::erase_if(report.unreached.thresholds, [&](const Threshold& threshold) {
      return is_ruled_out(threshold, search.seeded);
    });
  }
}

}  // namespace

CampaignReport run_campaign(const Subject& subject, const Campaign& campaign,
                            const std::function<void()>& on_case) {
  Search search(subject, campaign);
  CampaignReport& report = search.report;
  if (const std::string& refusal = search.runner.measured.narrowed_by; !refusal.empty()) {
    const SupportedModels& kept = search.runner.measured.supported;
    report.refusals.push_back(refusal);
    report.limits["most shapes"] = fmt::format(
        "it refused a plain model, so the search had only {}{}",
        kept.only_matrices ? "matrices" : "tensors",
        kept.multiple > 1 ? fmt::format(" whose last dimension is a multiple of {}", kept.multiple)
                          : "");
  }
  GeneratedCases cases(search, on_case);
  report.refusal = cases.refusal_as_given();
  if (report.refusal.empty()) {
    run_cases_and_regions(search, cases);
    diagnose_failures(search);
    report.complete = !search.ended() && report.cases > 0;
    report.must_judge_values = !campaign.selective && campaign.shard.index == 0;
    if (report.complete) {
      // The profile's runs are held to no property, so the lines that they reach do not count.
      note_gaps(search, cases);
      weigh_passes(search);
    }
    cases.refusals.report_to(search);
  }
  report.interrupted = search.runner.interrupted();
  for (PropertyReport& row : report.properties) {
    // With no case done, it is not even known whether a property applies.
    row.tally.inconclusive += report.interrupted && report.cases == 0 ? 1 : 0;
  }
  return std::move(report);
}

}  // namespace gradrig
