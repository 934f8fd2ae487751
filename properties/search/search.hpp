#pragma once

#include "properties/search/campaign.hpp"
#include "properties/search/case_runner.hpp"

namespace gradrig {

/// What became of one case or region.
struct Outcome {
  std::optional<Case> value;  ///< Empty if it could not be run.
  Examination examination;

  [[nodiscard]] bool hung() const {
    const std::optional<Fault>& fault = examination.run.fault;
    return has_hung(examination) && (examination.failed() || (fault && fault->excuse.empty()));
  }
};

/// A search under way: what its generated cases and its regions share, and their evidence so far.
class Search {
 public:
  Search(const Subject& subject, Campaign given);

  /// The properties that have not failed.
  [[nodiscard]] Selection open() const;
  [[nodiscard]] bool ended() const { return is_cut_short || runner.interrupted(); }
  PropertyReport& row_of(const Property* property);

  /// A black box's failure is confirmed first, which may change `value`.
  Examination examine(Case& value, const ExamineOptions& options);
  /// Returns false if something was inconclusive.
  bool record(const Case& value, const Examination& examination);

  /// Runs the jobs side by side, and returns how many count. `job` returns whether it hung. Each
  /// later one would wait for the same hang, so it is dropped even if a thread has done it.
  std::int64_t until_a_hang(std::int64_t count, const std::function<bool(std::int64_t)>& job) const;

  CaseRunner runner;
  Campaign campaign;
  ScenarioOverrides seeded;
  const Subject& subject;
  CampaignReport report;
  std::map<const Property*, std::vector<AcceptedCase>> accepted;  ///< For the canaries.
  bool is_cut_short = false;  ///< By --fail-fast, a crash or a hang.
  bool compressed = false;
  bool whole_model_is_idle = false;  ///< It ran apart from the cases, and nothing was compressed.
  bool many_ranks_ran = false;
  bool trace_ran = false;
};

}  // namespace gradrig
