#pragma once

#include <cuda_runtime.h>

namespace gradrig::emulator {

/// Describes a small GPU, so that a grid sized from its properties runs quickly.
const cudaDeviceProp& properties();

}  // namespace gradrig::emulator
