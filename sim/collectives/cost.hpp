// An estimate of communication time, for rings on links that nothing else uses.
#pragma once

#include <gradrig/collective.hpp>
#include <gradrig/layout.hpp>
#include <vector>

#include "sim/scenario/layouts.hpp"

namespace gradrig {

struct Link {
  double bits_per_second;
  double latency_seconds;  ///< Of each message.
};

/// One iteration on some number of ranks, beside one plain collective for each bucket.
struct Cost {
  int ranks = 0;
  double bytes_sent = 0;  ///< By one rank, without control traffic.
  double seconds = 0;
  double plain_bytes_sent = 0;
  double plain_seconds = 0;

  /// The most time that compression may take and still pay off. Negative if it never does.
  [[nodiscard]] double budget_seconds() const { return plain_seconds - seconds; }
};

/// What an iteration sends for the buckets of a layout.
struct Exchange {
  std::vector<Call> calls;
  Layout layout;
  int period = 1;                             ///< The calls are made once in so many iterations.
  Collective plain = Collective::all_reduce;  ///< What each bucket would take with no hook.
};

Cost cost_of(const Exchange& exchange, int ranks, const Link& link);

/// The cost of the same calls on growing numbers of ranks. Empty if a call splits its input by
/// rank, since its sizes would then change.
std::vector<Cost> costs_by_ranks(const Exchange& exchange, const Link& link);

}  // namespace gradrig
