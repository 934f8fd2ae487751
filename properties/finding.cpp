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

}  // namespace gradrig
