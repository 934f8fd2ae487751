#pragma once

#include <gradrig/fault.hpp>
#include <gradrig/random.hpp>

#include "sim/collectives/communicator.hpp"
#include "sim/scenario/scenario.hpp"
#include "sim/subject/backend.hpp"

namespace gradrig {

/// One iteration's hook calls: one per rank and bucket.
struct Workload {
  int ranks = 1;
  int buckets = 1;
  Schedule schedule = Schedule::ordered;
  int workers = 2;
  std::uint64_t seed = 0;
  std::function<Task(int bucket, Group& group)> hook{};
  /// Called each time a hook starts or resumes.
  std::function<void(int rank, int bucket)> enter = [](int /*rank*/, int /*bucket*/) {};
  int threads = 1;  ///< For offloaded jobs.
  /// If set, this process runs one rank, and the transport must match its calls with the peers'.
  const Communicator* peers = nullptr;
};

struct ScheduleResult {
  /// The lowest rank's side of each collective that was carried out.
  std::vector<Call> collectives;
  std::optional<Fault> fault;
};

/// Issues a call that keeps its own operands, and has a description and a bucket. Calls of
/// different groups finish in any order, so a job's k-th such Work is done once any k of them are.
// NOLINTNEXTLINE(readability-redundant-declaration): a friend is not visible by itself
Work issue_described(Group& group, const Call& call);

/// The seed of one iteration's interleaving.
inline std::uint64_t schedule_seed(const Scenario& scenario, int iteration) {
  return CounterRng(scenario.seed, scenario.interleaving).bits(iteration);
}

/// Interleaves the hooks in a seeded order, on the calling thread. A collective reaches the
/// transport only once every rank of its group has issued a matching call, so nothing ever hangs.
ScheduleResult run_hooks(const Workload& workload, Transport& transport);

}  // namespace gradrig
