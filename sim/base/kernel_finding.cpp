#include "sim/base/kernel_finding.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace gradrig {

std::string KernelFinding::kernel() const {
  const auto named =
      std::ranges::find_if(places, [](const Place& place) { return !place.kernel.empty(); });
  return named == places.end() ? "" : named->kernel;
}

std::string KernelFinding::title() const {
  return kernel().empty() ? message : fmt::format("{}, kernel {}", message, kernel());
}

std::vector<std::string> KernelFinding::details() const {
  std::size_t width = 0;
  for (const Place& place : places) {
    width = std::max(width, place.action.size());
  }
  std::vector<std::string> lines;
  for (const Place& place : places) {
    std::string& line = lines.emplace_back(fmt::format(
        "{:{}} at {}", place.action, width,
        place.line == 0 ? "an unknown line" : fmt::format("{}:{}", place.file, place.line)));
    line += place.caller.empty() ? "" : ", called from " + place.caller;
    line += place.kernel.empty() || place.kernel == kernel() ? "" : ", kernel " + place.kernel;
    line +=
        place.block.empty() ? "" : fmt::format(", block {}, thread {}", place.block, place.thread);
  }
  if (!cause.empty()) {
    lines.push_back(cause);
  }
  return lines;
}

bool KernelFinding::repeats(const KernelFinding& other) const {
  return kind == other.kind &&
         std::ranges::is_permutation(places, other.places, [](const Place& a, const Place& b) {
           return a.file == b.file && a.line == b.line;
         });
}

}  // namespace gradrig
