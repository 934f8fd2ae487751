#include "span.hpp"

#include <algorithm>

namespace gradrig::device {
namespace {

/// The stretches with no gap, which are all of one length.
struct Runs {
  explicit Runs(const Span& span) : starts{span.begin}, length(span.end - span.begin) {
    for (const auto& [count, stride] : span.axes) {
      length -= (count - 1) * stride;
      const std::size_t earlier = starts.size();
      for (std::size_t i = earlier; i < earlier * count; ++i) {
        starts.push_back(starts[i - earlier] + stride);
      }
    }
    std::ranges::sort(starts);
  }

  std::vector<std::size_t> starts;
  std::size_t length;
};

}  // namespace

bool Span::overlaps(const Span& other) const {
  if (end <= other.begin || other.end <= begin) {
    return false;
  }
  if (axes.empty() && other.axes.empty()) {
    return true;
  }
  const Runs own(*this);
  const Runs others(other);
  return std::ranges::any_of(own.starts, [&](std::size_t start) {
    const auto after = std::ranges::lower_bound(others.starts, start + own.length);
    return after != others.starts.begin() && start < *std::prev(after) + others.length;
  });
}

}  // namespace gradrig::device
