#pragma once

#include <optional>
#include <span>

namespace gradrig {

struct WireBytes {
  int ranks;
  double share;  ///< What a rank sends, over what it would send without compression.
};

/// The number of ranks from which compression saves nothing. Empty if it keeps saving. `measured`
/// is in ascending order of ranks.
std::optional<int> break_even_ranks(std::span<const WireBytes> measured);

}  // namespace gradrig
