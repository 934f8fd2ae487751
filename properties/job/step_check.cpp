#include "properties/job/step_check.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "sim/base/text.hpp"

namespace gradrig::job {

std::string Problem::place() const {
  std::vector<std::string> parts;
  if (step) {
    parts.push_back(fmt::format("step {}, {} of {}", *step, quote(parameter), printable(model)));
  }
  // The lines of a mismatch or deadlock name the ranks.
  if (!ranks.empty() && property != "collectives") {
    parts.push_back(fmt::format("rank{} {}", ranks.size() > 1 ? "s" : "", fmt::join(ranks, ", ")));
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

}  // namespace gradrig::job
