#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <memory>

namespace gradrig {

inline constexpr std::size_t kWorthHugePages = std::size_t{4} << 20U;

/// Spares a large allocation most of its page faults.
inline void prefer_huge_pages(void* memory, std::size_t bytes) {
  if (bytes >= kWorthHugePages && std::align(4096, 1, memory, bytes) != nullptr) {
    madvise(memory, bytes, MADV_HUGEPAGE);
  }
}

}  // namespace gradrig
