#include "gpu/runtime/watchdog.hpp"

#include <condition_variable>
#include <cstdio>
#include <cstdlib>

namespace gradrig::gpu {

Watchdog::Watchdog(double deadline_seconds)
    : deadline_seconds_(deadline_seconds),
      thread_([this](const std::stop_token& stop) { watch(stop); }) {}

void Watchdog::watch(const std::stop_token& stop) const {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any sleeper;
  while (!sleeper.wait_for(lock, stop, std::chrono::seconds(1),
                           [&] { return stop.stop_requested(); })) {
    const Clock::time_point now = Clock::now();
    const char* call = running_;
    if (call != nullptr &&
        std::chrono::duration<double>(now - started_.load()).count() > deadline_seconds_) {
      std::fprintf(stderr,
                   "gradrig: %s did not return in %g s; set NCCL_DEBUG=WARN to learn more\n", call,
                   deadline_seconds_);
      std::_Exit(3);
    }
  }
}

}  // namespace gradrig::gpu
