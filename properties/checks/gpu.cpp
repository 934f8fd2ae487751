#include <algorithm>

#include "properties/property.hpp"

namespace gradrig {
namespace {

bool is_of_streams(const Fault& finding) {
  constexpr auto kCodes = std::to_array<std::string_view>(
      {"stream-race", "collective-race", "host-race", "reused-memory"});
  return finding.rank && std::ranges::count(kCodes, finding.code) > 0;
}

template <bool OfStreams>
void check_findings(const Transition& transition, Tally& tally) {
  for (const Fault& finding : transition.step.kernel_findings) {
    if (is_of_streams(finding) != OfStreams) {
      continue;
    }
    if (finding.excuse.empty()) {
      Violation violation({finding.code, finding.message}, {finding.rank}, std::nullopt,
                          finding.source_lines);
      violation.explained = true;
      throw Violation(violation);
    }
    tally.warning = tally.warning.empty() ? finding.message + ": " + finding.excuse : tally.warning;
  }
  tally.checked += transition.step.fault ? 0 : 1;
}

}  // namespace

void register_gpu(std::vector<Property>& all) {
  all.push_back({.name = "kernels",
                 .summary = "No kernel has a race, reads unwritten memory, leaves its tensors, or "
                            "makes a misaligned access",
                 .hint = "Check the lines that the failure names.",
                 .begin = each_step<check_findings<false>>,
                 .needs = {.kernels = true},
                 .position = 230});
  all.push_back({.name = "streams",
                 .summary = "On virtual GPUs, a wait orders each two uses of one memory by two "
                            "streams, or by a stream and the host",
                 .hint = "Check the lines that the failure names.",
                 .begin = each_step<check_findings<true>>,
                 .needs = {.streams = true},
                 .position = 235});
}

}  // namespace gradrig
