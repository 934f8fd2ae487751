// What a run sent, and what that would cost.
#pragma once

#include "cli/json.hpp"
#include "sim/collectives/cost.hpp"

namespace gradrig::cli {

void print_traffic(const RunSummary& run, bool timing);
/// In total, and for the parameters that send the most.
void print_compression(const RunSummary& run);

/// Both are of the run's last iteration that did not overflow.
void print_estimate(const RunSummary& run, int ranks, const Link& link);
Json estimate_json(const RunSummary& run, int ranks, const Link& link);

}  // namespace gradrig::cli
