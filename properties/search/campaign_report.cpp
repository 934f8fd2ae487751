#include "properties/search/campaign_report.hpp"

#include <algorithm>

#include "properties/verdict.hpp"

namespace gradrig {

void PropertyReport::add(const Finding& finding) {
  tally += finding.tally;
  cases += finding.failure || finding.tally.checked > 0 ? 1 : 0;
  tried_cases += finding.verdict() == Verdict::not_applicable ? 0 : 1;
  warned_cases += finding.tally.warning.empty() ? 0 : 1;
  inconclusive_cases += finding.tally.inconclusive > 0 ? 1 : 0;
}

void CampaignReport::add_case(const RunSummary& run, const std::vector<bool>& points) {
  ++cases;
  compressed += run.compressed_iterations() > 0 ? 1 : 0;
  notes.insert(run.notes.begin(), run.notes.end());
  iterations += std::ssize(run.iterations);
  compressed_iterations += run.compressed_iterations();
  if (idle_reasons.empty()) {
    idle_reasons = run.idle_reasons;
  }
  for (std::size_t i = 0; i < points.size(); ++i) {
    met[i] += points[i] ? 1 : 0;
  }
}

Verdict PropertyReport::verdict() const {
  if (counterexample) {
    return counterexample->comes_back ? Verdict::fail : Verdict::inconclusive;
  }
  return too_often_inconclusive() || !canaries.doubt.empty() ? Verdict::inconclusive
                                                             : Finding{property, tally}.verdict();
}

Selection CampaignReport::unchecked() const {
  Selection all = complete && failures().empty() ? required : Selection();
  std::erase_if(all, [&](const Property* property) {
    const auto row = std::ranges::find(properties, property, &PropertyReport::property);
    return row != properties.end() && row->cases > 0;
  });
  return all;
}

Verdict CampaignReport::verdict() const { return judge(*this).verdict; }

const PropertyReport& CampaignReport::operator[](std::string_view property) const {
  const auto found = std::ranges::find(properties, property, [](const PropertyReport& row) {
    return std::string_view(row.property->name);
  });
  if (found == properties.end()) {
    throw InputError(quote(property) + " was not checked");
  }
  return *found;
}

std::vector<const PropertyReport*> CampaignReport::failures() const {
  std::vector<const PropertyReport*> failed;
  for (const PropertyReport& row : properties) {
    if (row.counterexample) {
      failed.push_back(&row);
    }
  }
  // A step that did not finish explains whatever else is odd about it.
  std::ranges::stable_partition(failed, [](const PropertyReport* row) {
    return row->property->name == "shapes" || row->property->name == "collectives";
  });
  // So does a finding in a kernel, which also names its line.
  std::ranges::stable_partition(
      failed, [](const PropertyReport* row) { return row->property->needs.kernels; });
  return failed;
}

std::optional<double> CampaignReport::sensitivity() const {
  std::optional<double> best;
  for (const PropertyReport& row : properties) {
    // An apparent promise holds only in small cases.
    const bool counts =
        !row.is_undeclared && (!saw_compression() || row.canaries.sensitivity_is_of_compressed);
    if (counts && row.canaries.sensitivity.value_or(1) < best.value_or(1)) {
      best = row.canaries.sensitivity;
    }
    if (row.tally.sensitivity > 0 && row.tally.sensitivity < best.value_or(1)) {
      best = row.tally.sensitivity;
    }
  }
  return verdict() == Verdict::pass ? best : std::nullopt;
}

bool CampaignReport::rejected(Canary canary) const {
  return std::ranges::any_of(properties, [&](const PropertyReport& row) {
    return (saw_compression() ? row.canaries.rejected_compressed : row.canaries.rejected)
        .contains(canary);
  });
}

}  // namespace gradrig
