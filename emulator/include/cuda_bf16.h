#pragma once

#include <cuda_fp16.h>

// NOLINTBEGIN(bugprone-reserved-identifier)
#define __CUDA_BF16_H__
#define __CUDA_BF16_TYPES_EXIST__
// NOLINTEND(bugprone-reserved-identifier)
#define CUDART_INF_BF16 __ushort_as_bfloat16(0x7F80)
#define CUDART_MAX_NORMAL_BF16 __ushort_as_bfloat16(0x7F7F)
#define CUDART_ZERO_BF16 __ushort_as_bfloat16(0)

GRADRIG_FLOAT16_TYPES(__nv_bfloat16, 8)  // NOLINT: NVIDIA's names

namespace gradrig::emulator {

GRADRIG_FLOAT16(__nv_bfloat16, bfloat16)  // NOLINT: NVIDIA's names

using nv_bfloat16 = __nv_bfloat16;
using nv_bfloat162 = __nv_bfloat162;

}  // namespace gradrig::emulator
