#pragma once

#include <builtins/float16.h>
#include <cuda_runtime.h>

// NOLINTBEGIN(bugprone-reserved-identifier)
#define __CUDA_FP16_H__
#define __CUDA_FP16_TYPES_EXIST__
// NOLINTEND(bugprone-reserved-identifier)
#define CUDART_INF_FP16 __ushort_as_half(0x7C00)
#define CUDART_MAX_NORMAL_FP16 __ushort_as_half(0x7BFF)
#define CUDART_ZERO_FP16 __ushort_as_half(0)

GRADRIG_FLOAT16_TYPES(__half, 5)  // NOLINT: NVIDIA's names

namespace gradrig::emulator {

GRADRIG_FLOAT16(__half, half)  // NOLINT: NVIDIA's names

using half = __half;
using half2 = __half2;
using nv_half = __half;
using nv_half2 = __half2;

}  // namespace gradrig::emulator
