#include "properties/judges.hpp"

// The scheduler finds these faults. Here they become verdicts.

namespace gradrig {

void report_fault(const Fault& fault, Tally& tally, const std::string& context) {
  if (fault.excuse.empty()) {
    Violation violation(context + fault.message, {fault.rank}, std::nullopt, fault.details());
    violation.explained = fault.explained;
    throw Violation(violation);
  }
  tally.warning = fault.excuse + ", " + fault.message;
}

void check_collectives(const Transition& transition, Tally& tally) {
  const std::optional<Fault>& fault = transition.step.fault;
  if (fault && fault->kind != Fault::Kind::exception) {
    report_fault(*fault, tally);
  }
  tally.checked += std::ssize(transition.step.collectives);
}

void check_shapes(const Transition& transition, Tally& tally) {
  const std::optional<Fault>& fault = transition.step.fault;
  if (fault && fault->kind == Fault::Kind::exception) {
    report_fault(*fault, tally);
  }
  tally.checked += fault ? 0 : std::ssize(*transition.step.layout);
}

}  // namespace gradrig
