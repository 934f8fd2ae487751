#pragma once

#include "properties/probes/probe.hpp"
#include "sim/subject/forwarding_subject.hpp"

namespace gradrig {

/// A black box as a search needs it: with a known warm-up, and with its refusals thrown.
class ProbedSubject final : public ForwardingSubject {
 public:
  /// With `stands_in`, its runs are the faster ones, if the probe has allowed those.
  ProbedSubject(const Subject& inner, ScenarioOverrides overrides, Probe probe, bool stands_in)
      : ForwardingSubject(inner),
        overrides_(std::move(overrides)),
        probe_(std::move(probe)),
        stands_in_(stands_in && probe_.stands_in) {}

  [[nodiscard]] std::unique_ptr<Run> start(const Scenario& scenario,
                                           const RunOptions& options) const override;
  [[nodiscard]] Guarantees guarantees(const Scenario& scenario, const BucketLayout& bucket,
                                      int iteration) const override;
  [[nodiscard]] std::set<std::int64_t> constants() const override;

  /// What the calling thread's runs have cost so far. An interpreter's time goes by it.
  static std::int64_t& work();

 private:
  ScenarioOverrides overrides_;
  Probe probe_;
  bool stands_in_;
};

}  // namespace gradrig
