#include "sim/base/parallel.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <system_error>
#include <thread>

namespace gradrig {

namespace {

/// Threads that outlive their jobs. A new thread, or one that has slept, can take milliseconds to
/// get a core of its own, which is as long as a pass over a bucket.
class Helpers {
 public:
  /// Runs `job` here, and on up to `count` helpers that are free before it ends.
  static void share(std::int64_t count, const std::function<void()>& job) {
    static Helpers& self = *new Helpers;  // Never destroyed, since its threads never end.
    if (self.taken_.exchange(true)) {
      return job();
    }
    self.offer(count, &job);
    job();
    self.offer(0, nullptr);
    self.await([] { return self.working_ == 0; });
    self.taken_ = false;
  }

 private:
  void offer(std::int64_t count, const std::function<void()>* job) {
    const std::scoped_lock lock(mutex_);
    try {
      for (; threads_ < count; ++threads_) {
        std::thread([this] { serve(); }).detach();
      }
    } catch (const std::system_error&) {
      count = threads_;  // The machine allows no more.
    }
    job_ = job;
    seats_ = count;
    changed_.notify_all();
  }

  template <typename Condition>
  std::unique_lock<std::mutex> await(Condition holds) {
    const auto until = std::chrono::steady_clock::now() + std::chrono::milliseconds(10);
    while (!holds() && std::chrono::steady_clock::now() < until) {
      std::this_thread::yield();
    }
    std::unique_lock lock(mutex_);
    changed_.wait(lock, holds);
    return lock;
  }

  [[noreturn]] void serve() {
    while (true) {
      std::unique_lock lock = await([this] { return seats_ > 0; });
      const std::function<void()>& job = *job_;
      --seats_;
      ++working_;
      lock.unlock();
      job();
      lock.lock();
      --working_;
      changed_.notify_all();
    }
  }

  std::atomic<bool> taken_ = false;
  std::mutex mutex_;
  std::condition_variable changed_;
  const std::function<void()>* job_ = nullptr;
  std::int64_t threads_ = 0;
  std::atomic<std::int64_t> seats_ = 0;
  std::atomic<int> working_ = 0;
};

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
  helpers > 0 ? Helpers::share(helpers, drain) : drain();
  if (failure) {
    std::rethrow_exception(failure);
  }
}

}  // namespace gradrig
