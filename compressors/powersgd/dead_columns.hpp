#pragma once

#include <cstdint>
#include <gradrig/random.hpp>

// What PowerSGD does with a column of a factor that depends on the earlier ones. Kernels use this.

namespace gradrig {

/// A column counts as zero once projection has shrunk it to this fraction of its length.
inline constexpr double kDeadColumnRatio = 0x1p-20;

/// The table from which a dead column of a unit's Q is replaced. All ranks share it.
constexpr CounterRng redraws(std::uint32_t seed, std::int64_t iteration, std::int64_t unit) {
  return CounterRng(seed, iteration, unit, 0, 0);
}

}  // namespace gradrig
