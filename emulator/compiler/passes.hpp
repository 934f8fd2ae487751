#pragma once

#include <string>
#include <string_view>

namespace gradrig::compiler {

/// nvcc preprocesses a file twice, and defines `__CUDA_ARCH__` only for the device. This makes one
/// text of the two, in which device code is the device's, and host code the host's. Where a
/// function of both has two bodies, it chooses as it runs. Types are the device's.
std::string merge_passes(std::string_view of_host, std::string_view of_device);

}  // namespace gradrig::compiler
