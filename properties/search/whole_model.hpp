// On a large model, generated cases take only parts of it. These cases take the rest.
#pragma once

#include "properties/search/refusals.hpp"

namespace gradrig {

/// The user's whole model, on the ranks that are tried first.
Scenario whole_model_job(const ScenarioOverrides& overrides);

/// Runs one case at a time, since each may need much of the memory. Returns the refused events.
Refusals run_whole_model(Search& search);

}  // namespace gradrig
