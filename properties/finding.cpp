#include "properties/finding.hpp"

namespace gradrig {

Verdict Finding::verdict() const {
  if (failure) {
    return Verdict::fail;
  }
  if (tally.checked > 0) {
    return Verdict::pass;
  }
  return tally.inconclusive > 0 ? Verdict::inconclusive : Verdict::not_applicable;
}

std::string Finding::warning() const {
  return tally.limit.empty() ? tally.warning : "not for " + tally.limit + ": " + tally.warning;
}

}  // namespace gradrig
