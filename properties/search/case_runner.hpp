#pragma once

#include <atomic>

#include "properties/cases/case.hpp"
#include "properties/examine.hpp"
#include "properties/traits/measured_subject.hpp"

namespace gradrig {

inline bool has_hung(const Examination& examination) {
  const auto hung = [](const Finding& finding) {
    return finding.failure && finding.failure->violation.code == "hang";
  };
  const std::optional<Fault>& fault = examination.run.fault;
  return (fault && fault->hung) || std::ranges::any_of(examination.findings, hung);
}

/// Examines the cases of one search.
class CaseRunner {
 public:
  CaseRunner(const Subject& subject, const ScenarioOverrides& overrides,
             const std::atomic<bool>* interruption)
      : capabilities(subject.capabilities()),
        measured(capabilities.has_contract ? Traits{.supported = overrides.supported}
                                           : measure(subject, overrides)),
        given_(subject),
        real_(subject, overrides, measured, false),
        fast_(subject, overrides, measured, true),
        ranks_are_given_(overrides.ranks.has_value()),
        interruption_(interruption) {}

  [[nodiscard]] const Subject& subject(bool stand_in = true) const {
    if (capabilities.has_contract) {
      return given_;
    }
    return stand_in ? fast_ : real_;
  }
  [[nodiscard]] bool interpreted() const {
    return capabilities.speed == Capabilities::Speed::interpreted;
  }
  [[nodiscard]] bool interrupted() const { return interruption_ != nullptr && *interruption_; }
  /// The work done by the calling thread. Counted only for Python subjects.
  [[nodiscard]] std::int64_t work() const { return interpreted() ? MeasuredSubject::work() : 0; }
  /// Hangs so far. Each costs a full timeout.
  [[nodiscard]] int hangs() const { return hangs_; }

  /// `in_place`, if set, runs instead of the case's own subject.
  Examination operator()(const Case& value, ExamineOptions options,
                         const Subject* in_place = nullptr) {
    options.interruption = interruption_;
    options.brief = value.brief;
    options.ranks_are_given = ranks_are_given_;
    const std::shared_ptr<const Subject> own = value.subject(subject(value.stand_in));
    Examination examination =
        examine(value.scenario, in_place == nullptr ? *own : *in_place, options);
    hangs_ += has_hung(examination) ? 1 : 0;
    return examination;
  }

  const Capabilities capabilities;
  const Traits measured;  ///< The traits measured for a black box.

 private:
  const Subject& given_;
  MeasuredSubject real_;
  MeasuredSubject fast_;
  bool ranks_are_given_;
  const std::atomic<bool>* interruption_;
  std::atomic<int> hangs_ = 0;
};

}  // namespace gradrig
