#pragma once

#include <functional>
#include <gradrig/custom_property.hpp>
#include <gradrig/violation.hpp>
#include <span>
#include <string_view>
#include <vector>

#include "properties/canary.hpp"
#include "properties/cases/regions.hpp"
#include "sim/step/bucket_step.hpp"
#include "sim/subject/simulation.hpp"

namespace gradrig {

/// A scenario on a subject.
struct RunContext {
  const Scenario& scenario;
  const Subject& subject;
  int threads = 1;
  /// The run that is checked. After its last step, a checker may run it further.
  Simulation* simulation = nullptr;
  Corruption* corruption = nullptr;  ///< If set, a law must apply it to its own runs too.
  bool stops_early = false;          ///< Whether a statistical test may fail before the last step.
  bool brief = false;                ///< Whether a checker may leave out its slower confirmation.
  /// Whether the user has set the number of ranks, so that the subject need not run on others.
  bool ranks_are_given = false;
};

/// One step, with the ranks' state from before it.
struct Transition {
  Transition(const std::vector<RankState>& saved, const Step& step);

  const std::vector<RankState>& saved;  ///< The state as the last step left it.
  std::shared_ptr<const std::vector<RankState>> rescaled;
  const std::vector<RankState>& before;  ///< Either of those: what the step should start from.
  const Step& step;
  /// The buckets whose values can be checked: none after a fault.
  std::vector<BucketStep> buckets;

  /// Calls a rule of the bucket's contract, with this step as both sides.
  void hold_to(const std::function<void(Comparison&)>& rule, const BucketStep& bucket,
               Tally& tally) const;
};

/// Sees a run's steps in order. It throws a Violation, or counts what it looked at.
using Checker = std::function<void(const Transition&, Tally&)>;

/// An invariant, independent of any compressor, back end or bug. Each file in checks/ registers its
/// own, with no change elsewhere.
struct Property {
  std::string name;
  std::string summary;
  std::string hint;  ///< What to look for when it fails.
  /// Returns no checker if the run has nothing to check.
  std::function<Checker(const RunContext&)> begin;
  Observables needs{};  ///< What a subject must expose for the property to apply.
  /// Whether the checker starts a run of its own beside the one that it checks.
  bool runs_again = false;
  /// Only a sample of a black box's cases is rerun, plus those for which this returns true.
  bool (*is_worth_another_run)(const Scenario& scenario, bool is_first_case,
                               std::int64_t index) = nullptr;
  /// The cases that the property needs besides the generated ones. Called once for each search.
  std::vector<Region> (*regions)(const SearchPlan& plan) = nullptr;
  /// False for a law, which feeds its own gradients in long runs, and so uses only its regions.
  bool takes_generated_cases = true;
  bool reads_state = false;  ///< Whether it reads the tensors found in a black box's state.
  /// The wrong answers that the property must catch. It passes only if it has rejected each.
  std::vector<Canary> canaries{};
  std::vector<Canary> contract_canaries{};  ///< Extra canaries for a subject with a contract.
  /// If not empty, these replace all other canaries for an optimiser with a contract.
  std::vector<Canary> optimizer_canaries{};
  int position = 1000;  ///< The sort key in reports.
};

/// The `begin` of a property that remembers nothing between steps.
template <void (*Check)(const Transition&, Tally&)>
Checker each_step(const RunContext& /*context*/) {
  return Check;
}

void register_all(std::vector<Property>& all);

std::span<const Property> properties();

using Selection = std::vector<const Property*>;

Selection all_properties();
Selection for_generated_cases(Selection properties);

Property property_of(const CustomProperty& custom);

/// Throws InputError for an unknown name.
const Property& property_named(std::string_view name);

}  // namespace gradrig
