#include "properties/property.hpp"

namespace gradrig {
namespace {

void check_kernels(const Transition& transition, Tally& tally) {
  for (const Fault& finding : transition.step.kernel_findings) {
    if (finding.excuse.empty()) {
      Violation violation({finding.code, finding.message}, {}, std::nullopt, finding.source_lines);
      violation.explained = true;
      throw Violation(violation);
    }
    tally.warning = tally.warning.empty() ? finding.message + ": " + finding.excuse : tally.warning;
  }
  tally.checked += transition.step.fault ? 0 : 1;
}

}  // namespace

void register_kernels(std::vector<Property>& all) {
  all.push_back({.name = "kernels",
                 .summary = "No kernel has a race, reads unwritten memory, leaves its tensors, or "
                            "makes a misaligned access",
                 .hint = "Check the lines that the failure names.",
                 .begin = each_step<check_kernels>,
                 .needs = {.kernels = true},
                 .position = 230});
}

}  // namespace gradrig
