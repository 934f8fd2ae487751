#include "properties/faults.hpp"

namespace gradrig {

void report_fault(const Fault& fault, Tally& tally, const std::string& context) {
  if (fault.excuse.empty()) {
    Violation violation(context + fault.message, {fault.rank}, std::nullopt, fault.details());
    violation.explained = fault.explained;
    throw Violation(violation);
  }
  tally.warning = fault.excuse + ", " + fault.message;
}

}  // namespace gradrig
