#pragma once

#include <gradrig/tensor.hpp>

#include "emulator/detector/accesses.hpp"

namespace gradrig::emulator {

/// Device memory as a host tensor, for the stand-ins of cuBLAS and NCCL while they run.
inline Tensor exposed_elements(const void* pointer, DType dtype, std::size_t count, Kind kind) {
  use_range(pointer, count * traits(dtype).bytes, kind);
  auto* first = static_cast<std::byte*>(const_cast<void*>(pointer));
  return {{std::shared_ptr<void>(), first},
          dtype,
          static_cast<std::int64_t>(count),
          Tensor::Place::host};
}

}  // namespace gradrig::emulator
