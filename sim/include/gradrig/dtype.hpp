#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <string_view>

namespace gradrig {

/// uint8 is for packed messages: it can travel, but no parameter has it and nothing reduces it.
enum class DType : std::uint8_t { float64, float32, float16, bfloat16, uint8 };

struct DTypeTraits {
  std::string_view name;
  int bytes;
  double roundoff;   ///< The largest relative error of one rounding.
  double underflow;  ///< The largest absolute error of one rounding among the subnormals.
  double largest;    ///< The largest finite value.
};

inline const DTypeTraits& traits(DType dtype) {
  // float64's underflow error is half the smallest subnormal, which no float64 can hold.
  static constexpr std::array<DTypeTraits, 5> kTraits{{
      {"float64", 8, 0x1p-53, 0x1p-1074, std::numeric_limits<double>::max()},
      {"float32", 4, 0x1p-24, 0x1p-150, std::numeric_limits<float>::max()},
      {"float16", 2, 0x1p-11, 0x1p-25, 65504},
      {"bfloat16", 2, 0x1p-8, 0x1p-134, 0x1.FEp127},
      {"uint8", 1, 1, 1, 255},
  }};
  return kTraits[static_cast<std::size_t>(dtype)];
}

inline std::string_view name_of(DType dtype) { return traits(dtype).name; }

}  // namespace gradrig
