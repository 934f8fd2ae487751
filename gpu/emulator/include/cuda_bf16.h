#pragma once

#include <emulator_api.h>

#include <cstdint>

namespace gradrig::emulator {

/// Storage only: kernels convert to float on purpose.
struct __nv_bfloat16 {
  std::uint16_t bits;
};

GRADRIG_EMULATOR_API __nv_bfloat16 __float2bfloat16_rn(float value);
GRADRIG_EMULATOR_API float __bfloat162float(__nv_bfloat16 value);

}  // namespace gradrig::emulator
