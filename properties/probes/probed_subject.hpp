#pragma once

#include <atomic>

#include "properties/search/overrides.hpp"
#include "sim/subject/forwarding_subject.hpp"

namespace gradrig {

/// A black box as a search needs it. Short runs first show whether it can run at all, how long
/// its warm-up is, and how much room its sums need. From then on its work is counted.
class ProbedSubject final : public ForwardingSubject {
 public:
  ProbedSubject(const Subject& inner, const ScenarioOverrides& overrides);

  [[nodiscard]] std::unique_ptr<Run> start(const Scenario& scenario,
                                           const RunOptions& options) const override;
  [[nodiscard]] Guarantees guarantees(const Scenario& scenario, const BucketLayout& bucket,
                                      int iteration) const override;

  /// Gradients handed over so far, plus one for each rank's step. An interpreter's time goes by it.
  [[nodiscard]] std::int64_t work() const { return work_; }
  /// Whether those runs gave a result at every step.
  [[nodiscard]] bool runs() const { return runs_; }

 private:
  class CountedRun;

  int warm_up_ = 0;
  bool runs_ = false;
  bool splits_divisor_ = false;
  std::string refusal_;
  mutable std::atomic<std::int64_t> work_ = 0;
};

}  // namespace gradrig
