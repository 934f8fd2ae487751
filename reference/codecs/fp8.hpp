// PyTorch's casts: to nearest, with ties to even. E4M3 saturates, and E5M2 overflows to infinity.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "compressors/codecs/fp8.hpp"

namespace gradrig::reference {

/// Each octave has 2^fraction_bits steps, and there are as many from 0 to the first octave.
inline std::uint32_t to_fp8(float value, const Fp8Format& format) {
  const std::uint32_t sign = std::signbit(value) ? 128 : 0;
  if (std::isnan(value)) {
    return sign + 127;
  }
  const float magnitude = std::min(std::abs(value), format == kE4m3 ? format.largest : 65'536);
  const int octave = std::max(std::ilogb(magnitude), format.least_exponent);
  const float steps = std::nearbyint(std::ldexp(magnitude, format.fraction_bits - octave));
  return sign + ((octave - format.least_exponent) << format.fraction_bits) +
         static_cast<std::uint32_t>(steps);
}

/// `code` must be that of a finite number.
inline float from_fp8(std::uint32_t code, const Fp8Format& format) {
  const int rest = static_cast<int>(code & 127U);
  const int octaves = std::max((rest >> format.fraction_bits) - 1, 0);
  const auto steps = static_cast<float>(rest - (octaves << format.fraction_bits));
  return std::ldexp(code >= 128 ? -steps : steps,
                    format.least_exponent + octaves - format.fraction_bits);
}

}  // namespace gradrig::reference
