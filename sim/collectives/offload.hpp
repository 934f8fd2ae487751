#pragma once

#include <coroutine>
#include <cstdint>
#include <functional>
#include <gradrig/group.hpp>
#include <utility>

namespace gradrig {

/// Below this many elements, starting a thread costs more than a pass over them.
inline constexpr std::int64_t kWorthThreads = 1 << 18;

/// Runs `job` in parallel with other ranks' jobs, on any thread. It may touch only its rank's
/// memory.
inline Work offload(Group& group, std::function<void()> job) {
  return blocking({group, group.defer(std::move(job))});
}

/// Something to `co_await`: it offloads a job over that many elements, or runs a small one at once.
template <typename Job>
class [[nodiscard]] Offload : public std::suspend_always {
 public:
  Offload(Group& group, std::int64_t elements, const Job& job)
      : group_(group), elements_(elements), job_(job) {}

  [[nodiscard]] bool await_ready() const {
    if (elements_ < kWorthThreads) {
      job_();
    }
    return elements_ < kWorthThreads;
  }
  void await_suspend(std::coroutine_handle<> waiter) const {
    offload(group_, job_).await_suspend(waiter);
  }

 private:
  Group& group_;
  std::int64_t elements_;
  const Job& job_;
};

}  // namespace gradrig
