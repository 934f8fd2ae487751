#pragma once

#include <emulator_api.h>

#include <cstdint>

namespace gradrig::emulator {

/// Storage only: kernels convert to float on purpose.
struct __half {
  std::uint16_t bits;
};

GRADRIG_EMULATOR_API __half __float2half_rn(float value);
GRADRIG_EMULATOR_API float __half2float(__half value);

}  // namespace gradrig::emulator
