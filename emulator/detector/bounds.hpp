#pragma once

#include "emulator/memory.hpp"
#include "sim/base/kernel_finding.hpp"

namespace gradrig::emulator {

/// The range around an access that the same instruction may also use.
struct Bounds {
  std::span<const std::byte> range;
  Region* region = nullptr;  ///< Null for memory that is not tracked, such as constants.
};

/// Reports an access that the running kernel may not make, and then returns an empty range. If the
/// access would crash, it ends the kernel.
Bounds bounds_in_kernel(const void* pc, const void* address, std::size_t bytes, Kind kind);

KernelFinding misaligned(const void* pc, const void* address, std::size_t alignment);

}  // namespace gradrig::emulator
