#include "properties/property.hpp"

namespace gradrig {
namespace {

void check_formula(const Transition& transition, Tally& tally) {
  for (const BucketStep& bucket : transition.buckets) {
    if (const auto& formula = bucket.guarantees().formula) {
      transition.hold_to(formula, bucket, tally);
    }
  }
}

// Only for the reference: a GPU may round differently, and `backend` compares it with this one.
Checker begin_formula(const RunContext& context) {
  return context.subject.backend() == "reference" ? check_formula : Checker();
}

}  // namespace

void register_formula(std::vector<Property>& all) {
  all.push_back(
      {.name = "formula",
       .summary = "The reference follows the compressor's formulas, written a second time",
       .hint = "Both back ends share the memories, the exchanges and the choice of sizes, "
               "so `diff` cannot see a fault there. Compare that code with its formula.",
       .begin = begin_formula,
       .needs = {.state = true},
       .canaries = {Canary::zeros, Canary::flipped, Canary::scaled, Canary::last_element},
       .position = 155});
}

}  // namespace gradrig
