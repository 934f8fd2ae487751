#include "gpu/runtime/watchdog.hpp"

#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <set>
#include <thread>

#include "sim/base/text.hpp"

namespace gradrig::gpu {
namespace {

struct Watched {
  std::mutex mutex;
  std::set<const Watchdog*> calls;
};

Watched& watched_calls() {
  static Watched& all = *new Watched;  // Communicators are still destroyed during exit().
  return all;
}

}  // namespace

double timeout_seconds() {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing changes the environment
  const char* text = std::getenv("GRADRIG_GPU_TIMEOUT");
  const double seconds = text == nullptr ? 300 : parse_number(text).value_or(0);
  if (seconds > 0) {
    return seconds;
  }
  throw InputError("GRADRIG_GPU_TIMEOUT is " + quote(text) + ", but must be a number of seconds");
}

Watchdog::Watchdog(const char* call) : call_(call) {
  static std::once_flag started;
  std::call_once(started, [] { std::thread(watch).detach(); });
  const std::scoped_lock lock(watched_calls().mutex);
  watched_calls().calls.insert(this);
}

Watchdog::~Watchdog() {
  const std::scoped_lock lock(watched_calls().mutex);
  watched_calls().calls.erase(this);
}

void Watchdog::watch() {
  const std::chrono::duration<double> timeout(timeout_seconds());
  while (true) {
    std::this_thread::sleep_for(std::chrono::seconds(1));
    const std::scoped_lock lock(watched_calls().mutex);
    for (const Watchdog* one : watched_calls().calls) {
      if (std::chrono::steady_clock::now() - one->start_ > timeout) {
        std::fprintf(stderr,
                     "gradrig: %s did not return in %g s; set NCCL_DEBUG=WARN to learn more\n",
                     one->call_, timeout.count());
        std::_Exit(3);
      }
    }
  }
}

}  // namespace gradrig::gpu
