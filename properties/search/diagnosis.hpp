// From a failing case to a small one, and to what the failure needs.
#pragma once

#include "properties/cases/overrides.hpp"
#include "properties/search/case_runner.hpp"

namespace gradrig {

/// A failing case that no simpler one can replace.
struct Counterexample {
  Case smallest;
  RunSummary run;
  Failure failure;
  std::int64_t cases_needed;  ///< How many had run when the failure first showed.
  std::int64_t shrinks = 0;
  /// Without any one of these, such as "the rebuild", the case passes.
  std::vector<std::string> needs{};
  std::string
      hint{};  ///< What they point to. Empty if they say nothing more than the property does.
  /// A more telling property, which fails on this case too.
  const Property* same_cause_as = nullptr;
  std::optional<Region> region{};  ///< If it was found in one, until diagnose() has seen it.
  std::string flag{};  ///< What leaves it out, if a method or a job may well be so by design.
  bool comes_back = true;
};

/// Shrinks each case, tries it without each of its features, and groups the failures that have one
/// cause. The most telling failure comes first in `failed`.
void diagnose(const std::vector<std::pair<const Property*, Counterexample*>>& failed,
              const ScenarioOverrides& overrides, CaseRunner& runner, int threads);

/// The letters outside quotes: a message without its numbers and names.
std::string wording(std::string_view message);

/// By their codes. Where the code says only that the subject threw or crashed, or there is none,
/// the wording must be the same too.
bool same_failure(const Violation& a, const Violation& b);

}  // namespace gradrig
