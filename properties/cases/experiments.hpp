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

/// One experiment each for every event, the long tensors, every unusual dtype and the pattern.
std::vector<Experiment> experiments_on(const Scenario& original);

/// Changes the number of ranks. Events on removed ranks move to the last rank.
Scenario with_ranks(Scenario scenario, int ranks);

}  // namespace gradrig
