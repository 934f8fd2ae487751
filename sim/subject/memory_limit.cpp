#include "sim/subject/memory_limit.hpp"

#include <fmt/format.h>
#include <malloc.h>
#include <sys/resource.h>
#include <unistd.h>

#include <fstream>

#include "sim/base/text.hpp"
#include "sim/scenario/bucketing.hpp"

namespace gradrig {

double available_bytes(int processes) {
  double bytes =
      static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
  for (const char* path :
       {"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"}) {
    if (double limit = 0; std::ifstream(path) >> limit) {
      bytes = std::min(bytes, limit);
    }
  }
  bytes /= processes;
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    if (rlimit limit{}; getrlimit(resource, &limit) == 0) {
      bytes = std::min(bytes, static_cast<double>(limit.rlim_cur));
    }
  }
  return bytes;
}

double estimated_bytes(const Scenario& scenario, const Subject& subject, Detail detail) {
  constexpr double kBookkeepingPerTensor = 200;
  constexpr double kSummaryPerIteration = 64;
  constexpr std::int64_t kIndexAndValueBytes = 8;
  const bool observed = detail == Detail::everything;
  double per_rank = 0;
  for (const BucketLayout& bucket : initial_layout(scenario)) {
    const Guarantees guarantees = subject.guarantees(scenario, bucket, scenario.iterations - 1);
    // The bucket; a codec's working copy; a residual; and the input, the result, and the residual
    // from before and after, as they are observed.
    const int copies = 1 + (guarantees.packs ? 1 : 0) + (observed ? 2 : 0) +
                       (guarantees.residuals.empty() ? 0 : 1 + (observed ? 2 : 0));
    per_rank +=
        copies * (static_cast<double>(bucket.size * traits(bucket.dtype).bytes) +
                  (kBookkeepingPerTensor * static_cast<double>(guarantees.residuals.size())));
    // What exceeds the longest list is all-to-all's padding, which is both sent and received.
    const std::int64_t padding =
        guarantees.payload_bytes.value_or(0) - (kIndexAndValueBytes * bucket.size);
    per_rank += 2 * std::max(0.0, static_cast<double>(padding));
  }
  return (per_rank * scenario.ranks) + static_cast<double>(scenario.model.bytes()) +
         (kSummaryPerIteration * scenario.iterations);
}

void require_memory(double bytes, int processes) {
  if (const double available = available_bytes(processes); bytes > available) {
    throw MachineError(
        fmt::format("this run needs about {} of memory, and the limit here is {}; use fewer ranks "
                    "or a smaller model",
                    byte_size(bytes), byte_size(available)));
  }
}

bool is_large(const Scenario& scenario) {
  return scenario.model.size() > (1 << 22) / scenario.ranks;
}

void return_free_memory() { malloc_trim(0); }

}  // namespace gradrig
