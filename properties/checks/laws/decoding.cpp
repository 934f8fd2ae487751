#include "properties/faults.hpp"
#include "properties/property.hpp"
#include "sim/step/rounding.hpp"
#include "sim/step/summary.hpp"

namespace gradrig {
namespace {

void require_same_results(const Transition& transition, const Step& other, Tally& tally) {
  for (const BucketStep& bucket : transition.buckets) {
    for (const Slot& slot : bucket.layout().slots) {
      const Tensor own = bucket.result(0, slot);
      const std::vector<double> expected = own.values();
      const std::vector<double> actual = other.parameters[slot.id].results.front().values();
      const double bound = black_box_rounding(bucket, {}).at(own.peak());
      for (std::size_t i = 0; std::isfinite(bound) && i < expected.size(); ++i) {
        tally.require_near({"needs-the-sender", "another rank decodes the message differently"},
                           {.parameter = slot.name, .element = i}, expected[i],
                           i < actual.size() ? actual[i] : NAN, bound);
      }
      ++tally.checked;
    }
  }
}

/// Checks only the first compressed step. Later ones may rightly differ, if the encoder and the
/// decoder keep state over one stream of messages.
Checker begin_decoding(const RunContext& context) {
  if (context.scenario.ranks == 1) {
    return {};
  }
  return [exchanged = std::make_shared<Simulation>(context.scenario, context.subject,
                                                   RunOptions{.decodes_next_rank = true}),
          done = false](const Transition& transition, Tally& tally) mutable {
    if (done || transition.step.fault) {
      return;
    }
    const Step other = exchanged->step();
    done = other.fault || compresses(transition.step);
    if (other.fault) {
      return report_fault(*other.fault, tally, "with another rank's message, ");
    }
    if (other.parameters.size() == transition.step.parameters.size()) {
      require_same_results(transition, other, tally);
    }
  };
}

std::vector<Region> decoding_regions(const SearchPlan& plan) {
  return plan.subject.capabilities().kind == "codec" ? plain_regions(plan) : std::vector<Region>();
}

}  // namespace

void register_decoding(std::vector<Property>& all) {
  all.push_back({.name = "decoding",
                 .summary = "A codec's message means the same on another rank",
                 .hint =
                     "Put the scale, the indices and whatever else differs between the ranks "
                     "into the message. If each decoder is meant to follow its own encoder, give "
                     "--skip decoding.",
                 .begin = begin_decoding,
                 .runs_again = true,
                 .regions = decoding_regions,
                 .takes_generated_cases = false,
                 .position = 250});
}

}  // namespace gradrig
