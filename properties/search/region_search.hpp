#pragma once

#include <mutex>

#include "properties/search/refusals.hpp"

namespace gradrig {

/// The part of a search that runs the cases which the properties ask for.
class RegionSearch {
 public:
  /// The search must outlive this.
  explicit RegionSearch(Search& search);

  /// Runs the laws' plain jobs.
  void run_plain();
  /// Runs all other regions, and then regions that cross the unreached thresholds in the subject's
  /// code.
  void run_rest();

  Refusals refusals;  ///< The subject's refusals of the plain jobs.

 private:
  struct Job {
    const Property* property;
    Region region;
    Outcome outcome{};
    Refusals refusals{};
    std::vector<Step> steps{};  ///< The first Region::recorded_steps steps.
    /// If the region gave no finite results or had a kernel finding: its case, examined by the
    /// other properties.
    std::optional<Examination> as_generated{};
  };

  void run_next_turn();
  void run(Job& job, const Selection& others);
  void record(Job& job);
  /// Queues regions for unreached thresholds, and returns whether there were any.
  bool aim_at_thresholds();

  Search& search_;
  SearchPlan plan_;
  std::map<std::int64_t, std::vector<Job>> turns_;
  std::set<std::pair<Threshold::Quantity, std::int64_t>> aimed_at_;
  std::mutex large_job_;
  bool too_slow_ = false;  ///< Set once a region times out. The larger ones are then skipped.
};

/// Whether the user has fixed the quantity, so that the job never passes the threshold.
bool is_ruled_out(const Threshold& threshold, const ScenarioOverrides& overrides);

}  // namespace gradrig
