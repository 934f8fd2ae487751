#pragma once

#include <set>

#include "sim/scenario/layouts.hpp"
#include "sim/step/bucket_step.hpp"

namespace gradrig {

/// Whether any of the step's buckets was compressed.
bool compresses(const Step& step);

/// What is kept of an iteration once its tensors are gone.
struct IterationSummary {
  int iteration = 0;
  std::shared_ptr<const Layout> layout;
  bool resumed = false;
  bool compressed = false;
  std::int64_t collectives = 0;
  std::int64_t payload_bytes = 0;  ///< What one rank passes to the collectives.
  std::int64_t bytes_sent = 0;     ///< What a ring makes one rank send for them.
  std::int64_t control_bytes = 0;  ///< Control traffic of one rank, besides the payload.
  double hook_seconds = 0;
};

/// Rank 0's totals for one parameter, over the iterations in which the hook reported on it.
struct ParameterStatistics {
  std::string name;
  Statistics statistics{};
  std::int64_t bytes_before = 0;
};

struct RunSummary {
  std::string transport;
  /// Includes an iteration that a fault cut short.
  std::vector<IterationSummary> iterations{};
  int steps = 0;  ///< The iterations, plus any extra steps that a checker ran.
  Statistics statistics{};
  std::map<int, ParameterStatistics> parameters{};  ///< By id.
  /// The calls of the latest iteration that communicated and had finite results, or else of the
  /// first.
  std::vector<Call> typical_collectives{};
  int typical_iteration = 0;
  int typical_period = 1;  ///< That iteration plus the local steps just before it.
  /// The step of each sync's latest run, keyed by its first bucket.
  std::map<int, int> steps_at_sync{};
  std::shared_ptr<const Layout> typical_layout{};
  /// Why the latest iteration's buckets travelled uncompressed.
  std::set<std::string> idle_reasons{};
  std::set<std::string> notes{};
  std::optional<Fault> fault{};
  std::vector<Call> collectives_before_fault{};  ///< The calls in the iteration that faulted.

  void add(const Step& step);
  [[nodiscard]] std::int64_t compressed_iterations() const;
  /// The size of the gradients that the statistics count.
  [[nodiscard]] std::int64_t bytes_before() const;
};

}  // namespace gradrig
