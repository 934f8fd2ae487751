#pragma once

#include <gradrig/collective.hpp>
#include <gradrig/fault.hpp>
#include <string>
#include <vector>

namespace gradrig {

/// "all-reduce (sum) of 12 float32"
std::string describe(const Call& call);

/// The first respect in which two calls do not match, such as "count". Empty if they match.
std::string_view difference(const Call& a, const Call& b);

/// The call, its group, its bucket and its source line.
std::string describe_pending(const Call& call);

std::string mismatch_message(std::size_t call_number, std::string_view respect);
inline constexpr const char* kAbsentRankMessage = "deadlock: not every rank makes the next call";

/// Merges consecutive ranks that have the same activity.
std::vector<Activity> by_runs_of_ranks(const std::vector<std::string>& activities);

/// The bytes that one rank hands to the collective.
std::int64_t payload_bytes(const Call& call);

/// The bytes that a ring makes each rank send, on average.
double bytes_sent(const Call& call, int ranks);
/// The number of sequential messages that a ring needs for the call.
int ring_steps(const Call& call, int ranks);

/// The size of the call's group, in a job of that many ranks.
inline int ranks_in(const Call& call, int ranks) {
  return call.group_size > 0 ? call.group_size : ranks;
}

/// The rank of member number `index` of a C++ hook's group.
inline int member_of(const Call& call, int index) {
  return call.first_rank + (index * call.rank_stride);
}

}  // namespace gradrig
