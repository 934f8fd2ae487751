#pragma once

#include <rapidcheck/Gen.h>

#include "properties/search/refusals.hpp"
#include "properties/traits/apparent_promises.hpp"

namespace gradrig {

/// The part of a search that runs the first cases, and then random ones.
class GeneratedCases {
 public:
  /// The arguments must outlive this.
  GeneratedCases(Search& search, const std::function<void()>& on_case);

  /// Empty unless the subject refuses every case with the options that the user gave. Throws
  /// InputError if the overrides allow no valid scenario.
  [[nodiscard]] std::string refusal_as_given() const;
  void begin(const ApparentPromises& promises);
  [[nodiscard]] bool done() const;
  void run_batch();
  [[nodiscard]] bool is_on_trace(std::int64_t index) const;

  Refusals refusals;

 private:
  struct CaseOutcome : Outcome {
    std::vector<bool> met;
    Refusals refusals;
    std::int64_t work = 0;
  };

  [[nodiscard]] rc::Random random(std::int64_t index, int attempt) const;
  /// With a trace, the even cases are on it, and the odd ones are seeded.
  [[nodiscard]] std::int64_t stride() const { return campaign_.overrides.trace ? 2 : 1; }
  [[nodiscard]] bool is_first_case(std::int64_t index) const;
  Examination examine_case(Case& value, std::int64_t index, const Selection& properties);
  CaseOutcome run_case(std::int64_t index, const Selection& properties);

  Search& search_;
  const Campaign& campaign_;
  const std::function<void()>& on_case_;
  rc::Gen<Case> generator_;
  rc::Gen<Case> seeded_generator_;
  ApparentPromises promises_;
  std::vector<Case> first_cases_;
  std::int64_t next_ = 0;
  std::int64_t work_ = 0;
};

}  // namespace gradrig
