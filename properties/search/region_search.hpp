#pragma once

#include <mutex>

#include "properties/search/refusals.hpp"

namespace gradrig {

/// The part of a search that runs the cases which the properties ask for.
class RegionSearch {
 public:
  /// The search must outlive this.
  explicit RegionSearch(Search& search);

  /// The laws' plain jobs.
  void run_plain();
  /// All the others, and then regions past the thresholds that the subject's code still has.
  void run_rest();

  Refusals refusals;  ///< Of the plain jobs.

 private:
  struct Job {
    const Property* property;
    Region region;
    Outcome outcome{};
    Refusals refusals{};
    std::vector<Step> steps{};  ///< Those that the region has had recorded.
    /// If it gave no finite results, or the GPU found something: what the other properties make of
    /// its case.
    std::optional<Examination> as_generated{};
  };

  void run_next_turn();
  void run(Job& job, const Selection& others);
  void record(Job& job);
  /// Returns whether there was any to aim at.
  bool aim_at_thresholds();

  Search& search_;
  SearchPlan plan_;
  std::map<std::int64_t, std::vector<Job>> turns_;
  std::set<std::pair<Threshold::Quantity, std::int64_t>> aimed_at_;
  std::mutex large_job_;
  bool too_slow_ = false;  ///< For a region, and so for the larger ones too.
};

/// Whether the user has fixed the quantity, so that the job never passes the threshold.
bool is_ruled_out(const Threshold& threshold, const ScenarioOverrides& overrides);

}  // namespace gradrig
