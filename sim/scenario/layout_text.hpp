#pragma once

#include <gradrig/layout.hpp>
#include <string>

namespace gradrig {

/// Reports list at most this many buckets.
inline constexpr std::size_t kMostBuckets = 16;

/// All the names if they are few, and else the first and the last.
std::string members(const BucketLayout& bucket);

/// "[c, b] [a]"
std::string outline(const Layout& layout);

}  // namespace gradrig
