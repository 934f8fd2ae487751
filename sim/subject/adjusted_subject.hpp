#pragma once

#include "sim/subject/forwarding_subject.hpp"

namespace gradrig {

/// A black box adjusted for one case: with inferred expectations beyond those declared, and with
/// its step counters advanced, as in RunOptions.
class AdjustedSubject final : public ForwardingSubject {
 public:
  AdjustedSubject(std::shared_ptr<const Subject> inner, const Expectations& more, int skipped_steps)
      : ForwardingSubject(*inner),
        owner_(std::move(inner)),
        more_(more),
        skipped_steps_(skipped_steps) {}

  [[nodiscard]] Capabilities capabilities() const override {
    Capabilities all = ForwardingSubject::capabilities();
    all.expected.error_feedback |= more_.error_feedback;
    all.expected.lossless |= more_.lossless;
    all.expected.recovers |= more_.recovers;
    return all;
  }

  [[nodiscard]] std::unique_ptr<Run> start(const Scenario& scenario,
                                           const RunOptions& options) const override {
    RunOptions chosen = options;
    chosen.skipped_steps = skipped_steps_;
    return ForwardingSubject::start(scenario, chosen);
  }

 private:
  std::shared_ptr<const Subject> owner_;
  Expectations more_;
  int skipped_steps_;
};

}  // namespace gradrig
