#include "sim/scenario/layout_text.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <span>

#include "sim/base/text.hpp"

namespace gradrig {

std::string members(const BucketLayout& bucket) {
  constexpr std::size_t kLongest = 100;
  const std::vector<std::string> names = names_of(bucket.slots);
  const std::string all = fmt::format("{}", fmt::join(names, ", "));
  return printable(
      names.size() <= 3 || all.size() <= kLongest
          ? all
          : fmt::format("{}, ({} more), {}", names.front(), names.size() - 2, names.back()));
}

std::string outline(const Layout& layout) {
  std::vector<std::string> parts;
  for (const BucketLayout& bucket :
       std::span(layout).first(std::min(layout.size(), kMostBuckets))) {
    parts.push_back(fmt::format("[{}]", members(bucket)));
  }
  if (layout.size() > kMostBuckets) {
    parts.push_back(fmt::format("and {} more", layout.size() - kMostBuckets));
  }
  return fmt::format("{}", fmt::join(parts, " "));
}

}  // namespace gradrig
