#pragma once

#include <nlohmann/json.hpp>

#include "properties/examine.hpp"

// The parts of JSON output that commands share.

namespace gradrig::report {

using Json = nlohmann::ordered_json;

/// JSON has no numbers for NaN and the infinities, so they become strings.
Json number(double value);

std::string json_text(const Json& object);

/// The hook, back end, transport, iterations and statistics, and a note if nothing was compressed.
Json run_json(const Subject& subject, const RunSummary& run, bool timing);

Json violation_json(const Violation& violation, int iteration, Schedule schedule);
/// Like violation_json(), with the failure's code.
Json failure_json(const Property& property, const Failure& failure, Schedule schedule);
Json finding_json(const Finding& finding, Schedule schedule);
Json findings_json(const Examination& examination, Schedule schedule);

}  // namespace gradrig::report
