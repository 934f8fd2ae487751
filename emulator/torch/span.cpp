#include "span.hpp"

#include <algorithm>

namespace gradrig::device {
namespace {

Span::Runs runs_of(const Span& span) {
  if (span.runs) {
    return *span.runs;
  }
  std::vector<std::size_t> starts{span.begin};
  std::size_t length = span.end - span.begin;
  for (const auto& [count, stride] : span.axes) {
    length -= (count - 1) * stride;
    const std::size_t earlier = starts.size();
    for (std::size_t i = earlier; i < earlier * count; ++i) {
      starts.push_back(starts[i - earlier] + stride);
    }
  }
  std::ranges::sort(starts);
  Span::Runs runs;
  runs.reserve(starts.size());
  for (const std::size_t start : starts) {
    runs.emplace_back(start, start + length);
  }
  return runs;
}

}  // namespace

bool Span::overlaps(const Span& other) const {
  if (end <= other.begin || other.end <= begin) {
    return false;
  }
  if (!has_gaps() && !other.has_gaps()) {
    return true;
  }
  const Runs others = runs_of(other);
  return std::ranges::any_of(runs_of(*this), [&](const Runs::value_type& run) {
    const auto after = std::ranges::lower_bound(others, run.second, {}, &Runs::value_type::first);
    return after != others.begin() && run.first < std::prev(after)->second;
  });
}

}  // namespace gradrig::device
