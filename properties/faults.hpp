#pragma once

#include "properties/property.hpp"

namespace gradrig {

/// Whether `collectives` reports it. If not, `shapes` does.
bool is_of_collectives(const Fault& fault);

/// Throws the fault as a Violation, or keeps it as a warning if it has an excuse.
void report_fault(const Fault& fault, Tally& tally, const std::string& context = "");

}  // namespace gradrig
