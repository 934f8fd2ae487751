// What a run sent, and what that would cost.
#pragma once

#include "report/json.hpp"
#include "report/text_writer.hpp"
#include "sim/collectives/cost.hpp"

namespace gradrig::report {

void print_traffic(TextWriter& out, const RunSummary& run, bool timing);
/// Prints the total compression, and that of the parameters that send the most.
void print_compression(TextWriter& out, const RunSummary& run);

std::string estimate_heading(const Link& link);
Table estimate_table(const Exchange& exchange, int ranks, const Link& link);
void print_estimate(TextWriter& out, const Exchange& exchange, int ranks, const Link& link);
Json estimate_json(const Exchange& exchange, int ranks, const Link& link);

}  // namespace gradrig::report
