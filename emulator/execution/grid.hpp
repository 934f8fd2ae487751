#pragma once

#include <cuda_runtime.h>

#include <memory>

#include "emulator/controls.hpp"

namespace gradrig::emulator {

/// No further block starts while this many threads wait.
inline constexpr std::size_t kMostResidentThreads = 65'536;

struct Launch {
  builtins::KernelCall call{};
  std::shared_ptr<void> closure{};
  dim3 grid{};
  dim3 block{};
  std::size_t shared_bytes = 0;
  int device = 0;
  std::vector<Slice> slices{};
  /// The kernel still runs, to show the line that uses it.
  std::string bad_argument{};
};

/// Runs every thread of the grid. Blocks, warps and lanes take a seeded order.
void run_grid(const Launch& launch);

}  // namespace gradrig::emulator
