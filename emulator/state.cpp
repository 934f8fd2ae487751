#include "emulator/state.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <mutex>
#include <set>
#include <thread>
#include <utility>

namespace gradrig::emulator {

constinit std::atomic<Objects*> shared_objects = nullptr;
thread_local constinit Objects* own_objects = nullptr;

namespace {

constinit std::mutex machine_mutex;
constinit std::uint64_t times_locked = 0;
thread_local constinit int lock_depth = 0;

std::set<std::string>& paused_threads() {
  static auto* const all = new std::set<std::string>;
  return *all;
}

/// Whether another thread is busy with work of its own.
bool is_any_thread_busy() {
  return std::ranges::any_of(std::filesystem::directory_iterator("/proc/self/task"),
                             [](const std::filesystem::path& task) {
                               std::string status;
                               std::getline(std::ifstream(task / "stat"), status);
                               return !paused_threads().contains(task.filename()) &&
                                      status.find(") R ") != std::string::npos;
                             });
}

}  // namespace

Objects::~Objects() {
  while (!owners_.empty()) {
    owners_.pop_back();
  }
}

std::size_t Objects::new_slot() {
  static std::atomic<std::size_t> count = 0;
  const std::size_t slot = count++;
  if (slot >= kSlots) {
    std::abort();
  }
  return slot;
}

Objects& make_own_objects() {
  thread_local const auto owner = std::make_unique<Objects>();
  return *(own_objects = owner.get());
}

void share_machine() {
  if (!is_machine_shared()) {
    shared_objects = new Objects;
  }
}

MachineLock::MachineLock() {
  if (is_held_ && lock_depth++ == 0) {
    machine_mutex.lock();
    ++times_locked;
  }
}

MachineLock::~MachineLock() {
  if (is_held_ && --lock_depth == 0) {
    machine_mutex.unlock();
  }
}

bool has_other_threads() {
  return is_machine_shared() &&
         std::ranges::distance(std::filesystem::directory_iterator("/proc/self/task")) > 1;
}

bool ThreadWait::pause() {
  if (!has_other_threads()) {
    return false;
  }
  const auto start = std::chrono::steady_clock::now();
  const std::string own = std::to_string(syscall(SYS_gettid));
  paused_threads().insert(own);
  machine_mutex.unlock();
  std::this_thread::sleep_for(std::chrono::microseconds(200));
  machine_mutex.lock();
  idle_seconds_ += std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  idle_seconds_ = std::exchange(calls_, times_locked) == times_locked ? idle_seconds_ : 0;
  const bool goes_on = idle_seconds_ < 4 * patience_seconds() || is_any_thread_busy();
  idle_seconds_ = goes_on && idle_seconds_ >= 4 * patience_seconds() ? 0 : idle_seconds_;
  paused_threads().erase(own);
  return goes_on;
}

double patience_seconds() {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): it never changes
  const char* text = std::getenv("GRADRIG_PATIENCE");
  return text == nullptr ? 2 : std::max(0.1, std::strtod(text, nullptr));
}

}  // namespace gradrig::emulator
