#pragma once

#include <memory>

namespace gradrig::device {

/// Gives each operator a CUDA kernel that runs the CPU's on the same memory, and tells the detector
/// what it reads and writes. Destroying the result restores the earlier kernels.
std::shared_ptr<void> replace_kernels();

}  // namespace gradrig::device
