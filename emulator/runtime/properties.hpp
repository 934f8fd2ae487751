#pragma once

#include <cuda_runtime.h>

namespace gradrig::emulator {

/// Of a small GPU, so that a grid which is sized by it runs quickly.
const cudaDeviceProp& properties();

}  // namespace gradrig::emulator
