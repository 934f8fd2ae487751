#pragma once

#include "sim/scenario/scenario.hpp"

namespace gradrig {

/// A scenario with one feature taken away.
struct Experiment {
  std::string feature;
  Scenario scenario;
  std::string hint{};   ///< What to look for if a failure needs the feature.
  std::string event{};  ///< If the feature is a kind of event.
  bool is_of_values = false;
};

/// One for each event, for the long tensors, for each unusual dtype and for the pattern.
std::vector<Experiment> experiments_on(const Scenario& original);

/// The events of the ranks that are gone move to the last.
Scenario with_ranks(Scenario scenario, int ranks);

}  // namespace gradrig
