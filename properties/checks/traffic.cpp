#include <fmt/format.h>

#include "properties/property.hpp"
#include "sim/base/text.hpp"
#include "sim/collectives/calls.hpp"

namespace gradrig {
namespace {

void require_reported(std::string_view what, std::int64_t reported, std::int64_t seen) {
  if (reported != seen) {
    throw Violation({"statistics-wrong",
                     fmt::format("the statistics report {} {} in this step, but there were {}",
                                 with_commas(reported), what, with_commas(seen))},
                    {0});
  }
}

Checker begin_traffic(const RunContext& /*context*/) {
  return [totals = Statistics{}](const Transition& transition, Tally& tally) mutable {
    const Step& step = transition.step;
    if (step.fault) {
      return;
    }
    std::vector<std::int64_t> payloads(step.layout->size());
    for (const Call& call : step.collectives) {
      payloads[call.bucket] += call.control ? 0 : payload_bytes(call);
    }
    Statistics seen;
    for (const BucketLayout& bucket : *step.layout) {
      const std::int64_t payload = payloads[bucket.index];
      seen.numel_before += bucket.size;
      seen.payload_bytes += payload;
      if (const std::optional<std::int64_t>& budget = step.guarantees[bucket.index].payload_bytes) {
        if (payload > *budget) {
          throw Violation({"over-budget",
                           fmt::format("bucket {} puts {} bytes on the wire, and its budget is {}",
                                       bucket.index, with_commas(payload), with_commas(*budget))},
                          {});
        }
        ++tally.checked;
      }
    }
    // A hook need not keep statistics, and PyTorch's hook does not count its warm-up.
    const Statistics earlier = std::exchange(totals, step.statistics);
    if (totals.numel_before != earlier.numel_before || totals.numel_after != earlier.numel_after) {
      // A hook may leave out a bucket that it skips for overflow, which hidden state can also
      // cause.
      if (std::isfinite(step.hidden_state) &&
          std::ranges::none_of(transition.buckets,
                               [](const BucketStep& bucket) { return bucket.may_overflow(); })) {
        require_reported("gradient elements", totals.numel_before - earlier.numel_before,
                         seen.numel_before);
      }
      require_reported("payload bytes", totals.payload_bytes - earlier.payload_bytes,
                       seen.payload_bytes);
      ++tally.checked;
    }
  };
}

}  // namespace

void register_traffic(std::vector<Property>& all) {
  all.push_back(
      {.name = "traffic",
       .summary = "The bytes sent stay within the declared budget, and match the hook's statistics",
       .hint = "Check whether a wider or an uncompressed tensor is sent, and whether the "
               "statistics count every collective.",
       .begin = begin_traffic,
       .needs = {.collectives = true},
       .position = 130});
}

}  // namespace gradrig
