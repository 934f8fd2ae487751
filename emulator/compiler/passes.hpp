#pragma once

#include <string>
#include <string_view>

namespace gradrig::compiler {

/// nvcc preprocesses a file twice, and defines `__CUDA_ARCH__` only for the device. This merges the
/// two texts: device code and types come from the device pass, and host code from the host pass. A
/// `__host__ __device__` function whose bodies differ chooses between them at run time.
std::string merge_passes(std::string_view of_host, std::string_view of_device);

}  // namespace gradrig::compiler
