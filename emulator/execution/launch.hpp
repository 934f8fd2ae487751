#pragma once

#include <cuda_runtime.h>

#include <memory>

#include "emulator/controls.hpp"

namespace gradrig::emulator {

struct Region;

struct Launch {
  builtins::KernelCall call{};
  std::shared_ptr<void> closure{};
  dim3 grid{};
  dim3 block{};
  std::size_t shared_bytes = 0;
  std::size_t most_shared_bytes = 0;  ///< Static and dynamic together.
  bool is_cooperative = false;
  bool is_recorded = true;  ///< Otherwise its accesses are only held to their bounds.
  int device = 0;
  std::vector<Slice> slices{};
  /// Variables whose address in host code is among the arguments. On a GPU that is another address.
  std::vector<const Region*> host_shadows{};
  /// The kernel still runs, to show the line that uses it.
  std::string bad_argument{};
};

}  // namespace gradrig::emulator
