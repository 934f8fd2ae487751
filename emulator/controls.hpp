#pragma once

#include <emulator_api.h>

#include <cstdint>
#include <span>
#include <vector>

#include "sim/base/kernel_finding.hpp"
#include "sim/collectives/communicator.hpp"

// Controls that real CUDA does not have.

namespace gradrig::emulator {

/// Forgets an earlier fault, as a new process would, and seeds the order of blocks and warps.
/// `peers` stand in for the network between the processes of ncclCommInitRank.
GRADRIG_EMULATOR_API void begin_run(std::uint64_t seed, Communicator* peers = nullptr);

/// Returns the findings since the last call.
GRADRIG_EMULATOR_API std::vector<KernelFinding> take_findings();

/// With detection off, this thread's accesses are still bounds-checked, but not recorded.
GRADRIG_EMULATOR_API void detect_races(bool detects);
GRADRIG_EMULATOR_API bool detects_races();

/// Until the next begin_run, skips race detection for a launch that repeats an earlier one's
/// kernel, grid and slice sizes.
GRADRIG_EMULATOR_API void record_only_first_launches();
GRADRIG_EMULATOR_API bool has_skipped_repeats();

using Slice = std::span<const std::byte>;

/// Restricts later kernels to these slices, within any allocation that contains one of them.
GRADRIG_EMULATOR_API void confine_kernels(std::vector<Slice> slices);

/// By default there is a device for every rank that a run can have.
GRADRIG_EMULATOR_API void set_device_count(int count);

/// The next NCCL collective never finishes. With `reports_error`, it sets an asynchronous error.
GRADRIG_EMULATOR_API void stall_next_collective(bool reports_error);

/// This thread's next start of a communicator, or end of a group, never returns.
GRADRIG_EMULATOR_API void hang_next_nccl_call();

/// The calls since begin_run that cost time on hardware.
struct Costs {
  std::int64_t launches = 0;  ///< Kernels, cuBLAS calls, fills, and copies within a device.
  /// Waits and polls, frees, and copies to or from the host.
  std::int64_t synchronizations = 0;
  std::int64_t allocations = 0;
  std::int64_t nccl_starts = 0;
};

GRADRIG_EMULATOR_API Costs costs();

}  // namespace gradrig::emulator
