#pragma once

#include <cstdint>
#include <functional>

namespace gradrig {

/// Calls `work` once for each index in [0, count), on at most `threads` threads. If calls throw,
/// it rethrows the exception of the lowest index, so the outcome does not depend on `threads`.
void parallel_for(int threads, std::int64_t count, const std::function<void(std::int64_t)>& work);

}  // namespace gradrig
