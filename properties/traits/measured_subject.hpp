#pragma once

#include "properties/traits/traits.hpp"
#include "sim/subject/forwarding_subject.hpp"

namespace gradrig {

/// The subject's own code raised on purpose, as soon as it saw the case.
struct Refusal : UnsupportedError {
  using UnsupportedError::UnsupportedError;
};

/// Wraps a black box for a search: its warm-up is known, and its refusals become exceptions.
class MeasuredSubject final : public ForwardingSubject {
 public:
  /// With `stands_in`, runs use the faster stand-ins for DDP, if those give the same results.
  MeasuredSubject(const Subject& inner, ScenarioOverrides overrides, Traits measured,
                  bool stands_in)
      : ForwardingSubject(inner),
        overrides_(std::move(overrides)),
        measured_(std::move(measured)),
        stands_in_(stands_in && measured_.stands_in) {}

  [[nodiscard]] std::unique_ptr<Run> start(const Scenario& scenario,
                                           const RunOptions& options) const override;
  [[nodiscard]] Guarantees guarantees(const Scenario& scenario, const BucketLayout& bucket,
                                      int iteration) const override;
  [[nodiscard]] std::set<std::int64_t> constants() const override;

  /// The cost of the calling thread's runs so far, as a proxy for Python's running time.
  static std::int64_t& work();

 private:
  ScenarioOverrides overrides_;
  Traits measured_;
  bool stands_in_;
};

}  // namespace gradrig
