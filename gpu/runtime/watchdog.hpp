#pragma once

#include <atomic>
#include <chrono>
#include <thread>

namespace gradrig::gpu {

/// Ends the process, with a message and status 3, if a blocking call outlasts the deadline. NCCL
/// offers no safe way to interrupt one.
class Watchdog {
 public:
  explicit Watchdog(double deadline_seconds);

  template <typename Call>
  auto run(const char* name, Call call) {
    started_ = Clock::now();
    running_ = name;
    const auto result = call();
    running_ = nullptr;
    return result;
  }

 private:
  using Clock = std::chrono::steady_clock;

  void watch(const std::stop_token& stop) const;

  double deadline_seconds_;
  std::atomic<Clock::time_point> started_;
  std::atomic<const char*> running_ = nullptr;
  std::jthread thread_;
};

}  // namespace gradrig::gpu
