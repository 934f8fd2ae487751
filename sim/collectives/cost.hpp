// An estimate of communication time, for rings on links that nothing else uses.
#pragma once

#include <gradrig/collective.hpp>
#include <gradrig/layout.hpp>
#include <span>
#include <vector>

#include "sim/scenario/layouts.hpp"

namespace gradrig {

struct Link {
  double bits_per_second;
  double latency_seconds;  ///< Of each message.
};

/// One iteration on some number of ranks, beside one plain all-reduce for each bucket.
struct Cost {
  int ranks = 0;
  double bytes_sent = 0;  ///< By one rank, without flags.
  double seconds = 0;
  double plain_bytes_sent = 0;
  double plain_seconds = 0;

  /// What compression may take before it stops paying. Negative if it never pays.
  [[nodiscard]] double budget_seconds() const { return plain_seconds - seconds; }
};

/// The calls are made once in `period` iterations.
Cost cost_of(std::span<const Call> calls, const Layout& layout, int ranks, const Link& link,
             int period = 1);

/// The same calls on more and more ranks. Empty if one of them cuts its input by the ranks, since
/// the sizes would then be others.
std::vector<Cost> costs_by_ranks(std::span<const Call> calls, const Layout& layout,
                                 const Link& link, int period = 1);

}  // namespace gradrig
