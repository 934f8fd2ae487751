// NVTX only marks a profiler's timeline.
#pragma once

#include <cstdint>

// NOLINTBEGIN(readability-identifier-naming): as in NVTX
using nvtxRangeId_t = std::uint64_t;

inline int nvtxRangePushA(const char* /*name*/) { return 0; }
inline int nvtxRangePush(const char* /*name*/) { return 0; }
inline int nvtxRangePop() { return 0; }
inline nvtxRangeId_t nvtxRangeStartA(const char* /*name*/) { return 0; }
inline void nvtxRangeEnd(nvtxRangeId_t /*range*/) {}
inline void nvtxMarkA(const char* /*name*/) {}
// NOLINTEND(readability-identifier-naming)
