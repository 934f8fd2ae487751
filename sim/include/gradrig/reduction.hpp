#pragma once

#include <cstdint>

namespace gradrig {

enum class Reduction : std::uint8_t { sum, max, min };

}  // namespace gradrig
