#include "sim/base/parallel.hpp"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <thread>
#include <unsupported/Eigen/CXX11/ThreadPool>

namespace gradrig {
namespace {

/// Runs `job` here, and on up to `helpers` threads of a pool that outlives it. A new thread can
/// take milliseconds to get a core of its own, which is as long as a pass over a bucket.
void share(std::int64_t helpers, const std::function<void()>& job) {
  static Eigen::ThreadPool pool(
      std::max(1, static_cast<int>(std::thread::hardware_concurrency()) - 1));
  // A thread of the pool must not wait for the pool.
  helpers = pool.CurrentThreadId() < 0 ? std::min<std::int64_t>(helpers, pool.NumThreads()) : 0;
  Eigen::Barrier finished(helpers);
  for (std::int64_t i = 0; i < helpers; ++i) {
    pool.Schedule([&] {
      job();
      finished.Notify();
    });
  }
  job();
  finished.Wait();
}

}  // namespace

void parallel_for(int threads, std::int64_t count, const std::function<void(std::int64_t)>& work) {
  std::atomic<std::int64_t> next = 0;
  std::mutex mutex;
  std::int64_t failed_index = count;
  std::exception_ptr failure;
  const auto drain = [&] {
    for (std::int64_t index = next++; index < count; index = next++) {
      try {
        work(index);
      } catch (...) {
        const std::scoped_lock lock(mutex);
        next = count;
        if (index < failed_index) {
          failed_index = index;
          failure = std::current_exception();
        }
      }
    }
  };
  const std::int64_t helpers = std::min<std::int64_t>(threads, count) - 1;
  helpers > 0 ? share(helpers, drain) : drain();
  if (failure) {
    std::rethrow_exception(failure);
  }
}

}  // namespace gradrig
