#pragma once

#include <nccl.h>

#include <stdexcept>
#include <string>

namespace gradrig::gpu {

/// It is apart from the other checks, so that plugins need no NCCL.
inline void check(ncclResult_t result) {
  if (result != ncclSuccess) {
    throw std::runtime_error(std::string("NCCL: ") + ncclGetErrorString(result));
  }
}

}  // namespace gradrig::gpu
