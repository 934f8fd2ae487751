#pragma once

#include "properties/property.hpp"

namespace gradrig {

/// Whether `collectives` reports the fault. If not, `shapes` does.
bool is_of_collectives(const Fault& fault);

/// Whether report_fault() gives violations this code.
bool is_code_of_fault(std::string_view code);

/// The fault's message, with the innermost line of the user's code.
std::string with_last_line(const Fault& fault);

/// Throws the fault as a Violation. One with an excuse is recorded in `tally.limit` instead.
void report_fault(const Fault& fault, Tally& tally, const std::string& context = "");

/// For a run that no property watches. Throws FaultError, unless the step's fault has an excuse.
void require_no_fault(const Step& step);

}  // namespace gradrig
