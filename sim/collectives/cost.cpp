#include "sim/collectives/cost.hpp"

#include <algorithm>

#include "sim/collectives/calls.hpp"

namespace gradrig {

Cost cost_of(const Exchange& exchange, int ranks, const Link& link) {
  const auto& [calls, layout, period, plain_kind] = exchange;
  const auto seconds = [&](const Call& call) {
    return (ring_steps(call, ranks) * link.latency_seconds) +
           (8 * bytes_sent(call, ranks) / link.bits_per_second);
  };
  Cost cost{ranks};
  for (const Call& call : calls) {
    cost.bytes_sent += call.control ? 0 : bytes_sent(call, ranks) / period;
    cost.seconds += seconds(call) / period;
  }
  for (const BucketLayout& bucket : layout) {
    const Call plain{.kind = plain_kind, .dtype = bucket.dtype, .count = bucket.size};
    cost.plain_bytes_sent += bytes_sent(plain, ranks);
    cost.plain_seconds += seconds(plain);
  }
  return cost;
}

std::vector<Cost> costs_by_ranks(const Exchange& exchange, const Link& link) {
  const bool cuts = std::ranges::any_of(exchange.calls, [](const Call& call) {
    return call.kind == Collective::all_to_all || call.kind == Collective::reduce_scatter;
  });
  std::vector<Cost> costs;
  for (int ranks = 2; ranks <= 2048 && !cuts; ranks *= 4) {
    costs.push_back(cost_of(exchange, ranks, link));
  }
  return costs;
}

}  // namespace gradrig
