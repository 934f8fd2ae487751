#pragma once

#include <cuda_fp16.h>

namespace gradrig::emulator {

GRADRIG_FLOAT16(__nv_bfloat16, bfloat16, 8)  // NOLINT: NVIDIA's names

using nv_bfloat16 = __nv_bfloat16;
using nv_bfloat162 = __nv_bfloat162;

}  // namespace gradrig::emulator
