#include "properties/faults.hpp"

namespace gradrig {

bool is_of_collectives(const Fault& fault) {
  return fault.kind == Fault::Kind::mismatch || fault.kind == Fault::Kind::deadlock;
}

void report_fault(const Fault& fault, Tally& tally, const std::string& context) {
  if (fault.excuse.empty()) {
    constexpr std::array kCodes{"exception", "mismatch", "deadlock", "crash"};
    const char* code = fault.hung ? "hang" : kCodes[static_cast<std::size_t>(fault.kind)];
    Violation violation({code, context + fault.message}, {fault.rank}, std::nullopt,
                        fault.details());
    violation.explained = fault.explained;
    throw Violation(violation);
  }
  tally.warning = fault.excuse + ", " + fault.message;
}

}  // namespace gradrig
