#pragma once

#include <nccl.h>

#include <stdexcept>
#include <string>

namespace gradrig::gpu {

/// Kept apart from the other check() overloads, so that plugins do not need NCCL.
inline void check(ncclResult_t result) {
  if (result != ncclSuccess) {
    throw std::runtime_error(std::string("NCCL: ") + ncclGetErrorString(result));
  }
}

}  // namespace gradrig::gpu
