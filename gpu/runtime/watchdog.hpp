#pragma once

#include <chrono>

namespace gradrig::gpu {

/// How long a collective or a blocking call may take: GRADRIG_GPU_TIMEOUT, or 300.
double timeout_seconds();

/// Guards one call that may block for ever, which neither NCCL nor CUDA can safely interrupt. If
/// this lives past the timeout, the process ends with a message and status 3.
class Watchdog {
 public:
  explicit Watchdog(const char* call);
  Watchdog(const Watchdog&) = delete;
  Watchdog& operator=(const Watchdog&) = delete;
  ~Watchdog();

 private:
  [[noreturn]] static void watch();

  const char* call_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

template <typename Call>
auto watched(const char* name, Call call) {
  const Watchdog watchdog(name);
  return call();
}

}  // namespace gradrig::gpu
