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
  bool is_recorded = true;  ///< If false, accesses are only bounds-checked.
  int device = 0;
  std::vector<Slice> slices{};
  /// Variables whose host address is among the arguments. On a GPU their device address differs.
  std::vector<const Region*> host_shadows{};
  /// Describes an invalid argument. The kernel still runs, to show the line that uses it.
  std::string bad_argument{};
};

}  // namespace gradrig::emulator
