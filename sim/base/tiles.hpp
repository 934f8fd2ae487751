#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>

namespace gradrig {

/// Small enough that a few tiles of float64 stay in the L1 cache.
inline constexpr std::int64_t kTileSize = 1024;

/// Calls `visit(offset, values)` over consecutive parts of [0, size). `values` is working space
/// as long as the part, so that no pass needs a float64 copy of a whole tensor.
template <typename Visit>
void for_each_tile(std::int64_t size, Visit visit) {
  std::array<double, kTileSize> space;  // Clearing it would cost more than the work.
  for (std::int64_t offset = 0; offset < size; offset += kTileSize) {
    visit(offset, std::span(space).first(std::min(kTileSize, size - offset)));
  }
}

}  // namespace gradrig
