#include "properties/traits/wire.hpp"

#include <algorithm>
#include <cmath>

namespace gradrig {
namespace {

/// A share of 1, less a margin for rounding.
constexpr double kNoSaving = 1 - 1e-9;
/// An all-gather's share doubles with the ranks. Padding alone adds far less.
constexpr double kLeastGrowth = 1.25;

}  // namespace

// An all-gather's share is linear in the ranks, and that of any other ring is constant.
std::optional<int> break_even_ranks(std::span<const WireBytes> measured) {
  std::size_t saving = measured.size();
  while (saving > 0 && measured[saving - 1].share >= kNoSaving) {
    --saving;
  }
  if (saving == 0) {
    return measured.empty() ? std::nullopt : std::optional(measured.front().ranks);
  }
  if (measured.size() == 1) {
    return std::nullopt;
  }
  const std::size_t upper = std::min(saving, measured.size() - 1);
  const WireBytes& few = measured[upper - 1];
  const WireBytes& many = measured[upper];
  if (many.share < kNoSaving && many.share <= kLeastGrowth * few.share) {
    return std::nullopt;
  }
  const double slope = (many.share - few.share) / (many.ranks - few.ranks);
  return few.ranks + static_cast<int>(std::ceil(std::min(1e9, (kNoSaving - few.share) / slope)));
}

}  // namespace gradrig
