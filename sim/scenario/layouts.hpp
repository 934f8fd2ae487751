#pragma once

#include <gradrig/layout.hpp>
#include <string>
#include <vector>

namespace gradrig {

/// One slot that covers the bucket, and has its index for an id.
inline Slot whole_of(const BucketLayout& bucket) {
  return {bucket.index, "bucket " + std::to_string(bucket.index), {bucket.size}, 0, bucket.size};
}

}  // namespace gradrig
