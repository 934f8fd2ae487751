#pragma once

#include <atomic>

#include "properties/examine.hpp"
#include "properties/probes/probed_subject.hpp"
#include "properties/search/case.hpp"

namespace gradrig {

/// Examines the cases of one search, and keeps count of what they cost.
class CaseRunner {
 public:
  CaseRunner(const Subject& subject, const ScenarioOverrides& overrides,
             const std::atomic<bool>* interruption)
      : capabilities(subject.capabilities()),
        probed_(capabilities.has_contract ? nullptr
                                          : std::make_unique<ProbedSubject>(subject, overrides)),
        subject_(probed_ ? *probed_ : subject),
        interruption_(interruption) {}

  [[nodiscard]] const Subject& subject() const { return subject_; }
  /// Whether it is a black box that gave results when it was probed.
  [[nodiscard]] bool is_running_black_box() const { return probed_ && probed_->runs(); }
  [[nodiscard]] bool interpreted() const {
    return capabilities.speed == Capabilities::Speed::interpreted;
  }
  [[nodiscard]] bool interrupted() const { return interruption_ != nullptr && *interruption_; }
  /// Counted only for an interpreter.
  [[nodiscard]] std::int64_t work() const { return probed_ && interpreted() ? probed_->work() : 0; }
  /// Each has cost seconds.
  [[nodiscard]] int hangs() const { return hangs_; }

  /// `in_place`, if set, runs instead of the case's own subject.
  Examination operator()(const Case& value, ExamineOptions options,
                         const Subject* in_place = nullptr) {
    options.interruption = interruption_;
    const std::shared_ptr<const Subject> own = value.subject(subject_);
    Examination examination =
        examine(value.scenario, in_place == nullptr ? *own : *in_place, options);
    const auto hung = [](const Finding& finding) {
      return finding.failure && finding.failure->violation.code == "hang";
    };
    const std::optional<Fault>& fault = examination.run.fault;
    hangs_ += (fault && fault->hung) || std::ranges::any_of(examination.findings, hung) ? 1 : 0;
    return examination;
  }

  const Capabilities capabilities;

 private:
  std::unique_ptr<ProbedSubject> probed_;
  const Subject& subject_;
  const std::atomic<bool>* interruption_;
  std::atomic<int> hangs_ = 0;
};

}  // namespace gradrig
