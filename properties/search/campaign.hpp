#pragma once

#include <atomic>
#include <functional>

#include "properties/examine.hpp"
#include "properties/search/case.hpp"
#include "properties/search/overrides.hpp"

namespace gradrig {

/// The cases where `number % count == index`.
struct Shard {
  std::int64_t index = 0;
  std::int64_t count = 1;

  [[nodiscard]] std::int64_t share_of(std::int64_t cases) const {
    return divide_up(cases - index, count);
  }
};

/// A search of generated cases for a broken property. Its report never depends on `threads`.
struct Campaign {
  std::int64_t cases = 1000;
  std::uint64_t seed = 0;
  int threads = 1;
  Selection properties = all_properties();
  /// Whether the search ends with the batch of cases in which anything first fails.
  bool fail_fast = false;
  /// For a Python hook: the search also ends once ProbedSubject::work() has reached this.
  std::optional<std::int64_t> most_work{};
  ScenarioOverrides overrides{};
  /// Its part of `cases`. The laws' cases and the long test of bias are shard 0's.
  Shard shard{};
  /// Once it is raised, the search and the shrinking stop after their present step.
  const std::atomic<bool>* interruption = nullptr;
};

/// A failing case that no simpler one can replace.
struct Counterexample {
  Case smallest;
  RunSummary run;
  Failure failure;
  std::int64_t cases_needed;  ///< How many had run when the failure first showed.
  std::int64_t shrinks;
};

struct PropertyReport {
  const Property* property;
  std::int64_t cases = 0;        ///< In which it checked something.
  std::int64_t tried_cases = 0;  ///< Those, and the ones that were wholly inconclusive.
  std::int64_t warned_cases = 0;
  std::int64_t inconclusive_cases = 0;  ///< In which no check applied to something that it met.
  Tally tally{};
  std::optional<Counterexample> counterexample{};

  /// In more than a fifth of the cases.
  [[nodiscard]] bool too_often_inconclusive() const { return 5 * inconclusive_cases > tried_cases; }
  [[nodiscard]] Verdict verdict() const;
};

struct CampaignReport {
  std::vector<PropertyReport> properties{};
  std::int64_t cases = 0;
  std::int64_t compressed = 0;
  std::int64_t iterations = 0;
  std::int64_t compressed_iterations = 0;
  std::int64_t inconclusive = 0;    ///< Cases that were so for some property.
  std::int64_t refused = 0;         ///< Not among the cases: each was replaced by another.
  std::vector<std::int64_t> met{};  ///< Cases for each of coverage_points().
  std::set<std::string> idle_reasons{};
  bool interrupted = false;
  std::string refusal{};  ///< The compressor's reason, if it refused everything.

  [[nodiscard]] Verdict verdict() const;
  [[nodiscard]] const PropertyReport& operator[](std::string_view property) const;
};

/// A property drops out at its first failure, and the others go on. Throws InputError if the
/// overrides allow no valid scenario. `on_case` is called after each case, on any thread.
CampaignReport run_campaign(
    const Subject& subject, const Campaign& campaign, const std::function<void()>& on_case = [] {});

/// Some 20 seconds of a Python hook. Each failure may take a quarter as much to shrink.
inline constexpr std::int64_t kUsualInterpretedWork = 20'000;

/// A budget of some seconds: fewer cases on a GPU back end, and fewer for a large --model.
std::int64_t usual_cases(const Subject& subject, const Campaign& campaign);

/// Whether two violations of a property say the same but for their numbers and names.
bool same_failure(std::string_view a, std::string_view b);

}  // namespace gradrig
