#pragma once

#include <cstddef>
#include <memory>
#include <vector>

namespace gradrig::device {

/// The bytes of an allocation that one tensor covers, or that one kernel has used.
struct Span {
  /// One dimension that leaves gaps, in bytes.
  struct Axis {
    std::size_t count;
    std::size_t stride;

    bool operator==(const Axis&) const = default;
  };

  /// Byte ranges as (begin, end) pairs, in ascending order.
  using Runs = std::vector<std::pair<std::size_t, std::size_t>>;

  std::size_t begin = 0;
  std::size_t end = 0;
  std::vector<Axis> axes{};            ///< Set for a tensor with gaps.
  std::shared_ptr<const Runs> runs{};  ///< Set for a kernel that leaves gaps.

  bool operator==(const Span&) const = default;

  [[nodiscard]] bool has_gaps() const { return !axes.empty() || runs; }
  [[nodiscard]] bool covers(const Span& other) const {
    return has_gaps() ? *this == other : begin <= other.begin && other.end <= end;
  }
  /// Whether this span and `next` form one range without gaps.
  [[nodiscard]] bool is_before(const Span& next) const {
    return end == next.begin && !has_gaps() && !next.has_gaps();
  }
  /// The test is exact, so that two streams may write the even and the odd columns.
  [[nodiscard]] bool overlaps(const Span& other) const;
};

}  // namespace gradrig::device
