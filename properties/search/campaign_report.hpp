#pragma once

#include "properties/search/canary_trials.hpp"
#include "properties/search/diagnosis.hpp"
#include "properties/traits/profile.hpp"

namespace gradrig {

/// One of a property's regions, and whether it could judge the values there.
struct RegionReport {
  Aspect aspect;
  std::string name;
  bool judged;
};

struct PropertyReport {
  const Property* property;
  std::int64_t cases = 0;        ///< In which it checked something.
  std::int64_t tried_cases = 0;  ///< Those, and the ones that were wholly inconclusive.
  std::int64_t warned_cases = 0;
  std::int64_t inconclusive_cases = 0;  ///< In which no check applied to something that it met.
  Tally tally{};
  std::optional<Counterexample> counterexample{};
  CanaryReport canaries{};
  std::vector<RegionReport> regions{};
  bool is_undeclared = false;  ///< It was checked only where a promise is apparent.

  void add(const Finding& finding);
  /// In more than a fifth of the cases.
  [[nodiscard]] bool too_often_inconclusive() const { return 5 * inconclusive_cases > tried_cases; }
  [[nodiscard]] Verdict verdict() const;
};

/// The evidence of a search.
struct CampaignReport {
  std::vector<PropertyReport> properties{};
  std::int64_t cases = 0;
  std::int64_t compressed = 0;
  std::int64_t iterations = 0;
  std::int64_t compressed_iterations = 0;
  /// Among all runs with no event, including the regions and the whole model.
  std::optional<int> fewest_compressing_ranks{};
  std::int64_t inconclusive = 0;  ///< Cases that were so for some property.
  std::int64_t refused = 0;       ///< Not among the cases: each was replaced by another.
  /// Those that the subject's own code refused, for no feature of the job.
  std::int64_t refused_without_cause = 0;
  std::vector<std::string> refusals{};  ///< A black box's reasons, each once.
  ByName<std::string> limits{};         ///< What it is not for, such as "loss scaling", and why.
  UnreachedCode unreached{};
  std::set<std::string> notes{};
  std::vector<std::int64_t> met{};  ///< Cases for each of coverage_points().
  std::set<std::string> idle_reasons{};
  bool interrupted = false;
  std::string refusal{};  ///< The compressor's reason, if it refused everything.
  Selection required{};   ///< What the user has claimed or named.
  /// Whether the search ran to its end. Only then do the next six say anything.
  bool complete = false;
  bool must_judge_values = false;  ///< It is not a shard, or of properties that the user chose.
  bool never_compressed = false;   ///< Though the subject is said to compress.
  bool trace_refused = false;
  bool many_ranks_refused = false;
  std::string model_refusal{};           ///< Which runs on a large model were refused, and why.
  std::set<std::string> other_faults{};  ///< In runs that have no case to save.
  int skipped_steps = 0;                 ///< As in RunOptions.
  Expectations apparent{};
  std::optional<Profile> profile{};

  /// `points` says which of coverage_points() it met.
  void add_case(const RunSummary& run, const std::vector<bool>& points);
  /// The failed properties, the most telling first.
  [[nodiscard]] std::vector<const PropertyReport*> failures() const;
  /// The smallest relative error that some property would have rejected in every region, on
  /// compressed steps if there were any. Only a pass has one.
  [[nodiscard]] std::optional<double> sensitivity() const;
  /// Whether some property rejected the canary, likewise.
  [[nodiscard]] bool rejected(Canary canary) const;
  /// The required properties that were checked in no case.
  [[nodiscard]] Selection unchecked() const;
  [[nodiscard]] Verdict verdict() const;  ///< By judge().
  [[nodiscard]] const PropertyReport& operator[](std::string_view property) const;
  [[nodiscard]] bool saw_compression() const { return compressed > 0 || fewest_compressing_ranks; }
};

}  // namespace gradrig
