#pragma once

#include <cstddef>
#include <vector>

namespace gradrig::device {

/// The bytes of an allocation that one tensor covers.
struct Span {
  /// One dimension that leaves gaps, in bytes.
  struct Axis {
    std::size_t count;
    std::size_t stride;

    bool operator==(const Axis&) const = default;
  };

  std::size_t begin = 0;
  std::size_t end = 0;
  std::vector<Axis> axes{};  ///< Empty if there are no gaps.

  bool operator==(const Span&) const = default;

  [[nodiscard]] bool covers(const Span& other) const {
    return axes.empty() ? begin <= other.begin && other.end <= end : *this == other;
  }
  /// Whether the two together have no gaps.
  [[nodiscard]] bool is_before(const Span& next) const {
    return end == next.begin && axes.empty() && next.axes.empty();
  }
  /// Exact, so that two streams may write the even and the odd columns.
  [[nodiscard]] bool overlaps(const Span& other) const;
};

}  // namespace gradrig::device
