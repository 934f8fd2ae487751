// On a large model, generated cases take only parts of it. These cases take the rest.
#pragma once

#include "properties/search/search.hpp"

namespace gradrig {

/// Whether the user's model is large, and the subject also runs on parts of it.
bool can_take_parts(const Subject& subject, const ScenarioOverrides& overrides);

/// The user's whole model, on the ranks that are tried first.
Scenario whole_model_job(const ScenarioOverrides& overrides);

/// Runs one case at a time, since each may need much of the memory.
void run_whole_model(Search& search);

}  // namespace gradrig
