#pragma once

#include "properties/property.hpp"

namespace gradrig {

/// Throws the fault as a Violation, or keeps it as a warning if it has an excuse.
void report_fault(const Fault& fault, Tally& tally, const std::string& context = "");

}  // namespace gradrig
