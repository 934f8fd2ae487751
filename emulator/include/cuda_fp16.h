#pragma once

#include <builtins/float16.h>

namespace gradrig::emulator {

GRADRIG_FLOAT16(__half, half, 5)  // NOLINT: NVIDIA's names

using half = __half;
using half2 = __half2;

}  // namespace gradrig::emulator
