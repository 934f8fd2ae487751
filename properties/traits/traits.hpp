#pragma once

#include <gradrig/subject.hpp>

#include "properties/cases/overrides.hpp"

namespace gradrig {

/// What short runs show of a black box.
struct Traits {
  int warm_up = 0;
  int skipped_steps = 0;  ///< As in RunOptions. They are not part of `warm_up`.
  bool compresses = false;
  bool runs = false;                   ///< It gave a result at every step.
  bool splits_divisor = false;         ///< Its sums need room for the root of the ranks.
  bool stands_in = false;              ///< RunOptions::stand_in changed none of its results.
  std::set<std::int64_t> constants{};  ///< The integers that stay the same in its state.
  SupportedModels supported{};
  std::string narrowed_by{};  ///< The refusal that made `supported` narrower than was declared.
  std::string refusal{};      ///< Set if it refused every run.
  /// The kinds of event that it plainly was not written for, each with the fault that shows it.
  ByName<std::string> unmet_events{};
};

/// Whether the user's model is large, and the subject also runs on parts of it.
bool can_take_parts(const Subject& subject, const ScenarioOverrides& overrides);

/// Throws InputError if the subject cannot even be set up.
Traits measure(const Subject& subject, const ScenarioOverrides& overrides);

}  // namespace gradrig
