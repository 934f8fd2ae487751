#pragma once

#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "sim/step/bucket_step.hpp"
#include "sim/step/tally.hpp"
#include "sim/subject/simulation.hpp"

namespace gradrig {

/// A scenario on a subject.
struct RunContext {
  const Scenario& scenario;
  const Subject& subject;
  const Backend* reference = nullptr;  ///< What the backend property compares the subject with.
  int threads = 1;
  /// The trial's own. Once its last step is heard, a judge may run it on.
  Simulation* simulation = nullptr;
};

/// One step, with the ranks' memory from before it.
struct Transition {
  Transition(const std::vector<RankState>& before, const Step& step);

  const std::vector<RankState>& before;
  const Step& step;
  /// The buckets whose values can be judged: none after a fault.
  std::vector<BucketStep> buckets;
};

/// Sees a trial's steps in order. It throws a Violation, or counts what it looked at.
using Checker = std::function<void(const Transition&, Tally&)>;

/// A law that is judged against the contract alone. It knows no compressor, back end or bug.
struct Property {
  std::string_view name;
  std::string_view summary;
  std::string_view usual_cause;
  /// Returns no judge if the trial has nothing to judge.
  Checker (*begin)(const RunContext&);
  /// Whether the judge runs a simulation of its own beside the trial's.
  bool runs_again = false;
};

std::span<const Property> properties();

using Selection = std::vector<const Property*>;

Selection all_properties();

/// Throws InputError for an unknown name.
const Property& property_named(std::string_view name);

}  // namespace gradrig
