#include "properties/faults.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "sim/base/text.hpp"

namespace gradrig {

constexpr auto kFaultCodes =
    std::to_array<std::string_view>({"exception", "mismatch", "deadlock", "crash"});

bool is_code_of_fault(std::string_view code) {
  return code == "hang" || std::ranges::count(kFaultCodes, code) > 0;
}

bool is_of_collectives(const Fault& fault) {
  return fault.kind == Fault::Kind::mismatch || fault.kind == Fault::Kind::deadlock;
}

std::string with_last_line(const Fault& fault) {
  return fault.message + (fault.source_lines.empty() ? "" : ", at " + fault.source_lines.back());
}

void report_fault(const Fault& fault, Tally& tally, const std::string& context) {
  if (fault.excuse.empty()) {
    const std::string_view code =
        fault.hung ? "hang" : kFaultCodes[static_cast<std::size_t>(fault.kind)];
    Violation violation({code, context + fault.message}, {fault.rank}, std::nullopt,
                        fault.details());
    violation.explained = fault.explained;
    throw Violation(violation);
  }
  tally.warning = fault.message;
  tally.limit = fault.excuse;
}

void require_no_fault(const Step& step) {
  if (step.fault && step.fault->excuse.empty()) {
    Fault fault = *step.fault;
    fault.message = fmt::format("in iteration {} on {}, {}", step.iteration,
                                counted(std::ssize(step.ranks), "rank"), fault.message);
    throw FaultError(fault);
  }
}

}  // namespace gradrig
