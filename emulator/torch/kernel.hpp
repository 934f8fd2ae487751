#pragma once

#include <memory>

namespace gradrig::device {

/// Gives each operator a CUDA kernel that runs the CPU's on the same memory, and tells the detector
/// what it reads and writes. The earlier kernels are back once the result is destroyed.
std::shared_ptr<void> replace_kernels();

}  // namespace gradrig::device
