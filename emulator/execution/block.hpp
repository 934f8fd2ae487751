#pragma once

#include <cuda_runtime.h>

#include <span>

#include "emulator/detector/thread_order.hpp"
#include "emulator/execution/fiber.hpp"
#include "emulator/variables.hpp"

namespace gradrig::emulator {

struct Launch;
struct Window;
class UndefinedValues;
class WriteLog;

inline uint3 coordinates(std::uint64_t index, dim3 extent) {
  return {static_cast<unsigned>(index % extent.x),
          static_cast<unsigned>(index / extent.x % extent.y),
          static_cast<unsigned>(index / extent.x / extent.y)};
}

struct Thread {
  enum class State : std::uint8_t {
    fresh,
    ready,
    polling,  ///< Has yielded, since it may be waiting for another thread.
    at_barrier,
    at_shuffle,
    at_vote,
    at_syncwarp,
    at_activemask,
    done
  };

  uint3 index{};
  unsigned rank = 0;  ///< Within its block.
  State state = State::fresh;
  Fiber* fiber = nullptr;
  const void* pc = nullptr;  ///< Where it waits.
  std::source_location barrier{};
  // The arguments and the result of a barrier or a warp operation.
  unsigned mask = 0;
  int source = 0;
  std::uint64_t offered = 0;
  std::uint64_t received = 0;
  // Tracks the thread's atomics and volatile reads that changed nothing.
  unsigned polls = 0;
  const void* polled = nullptr;
  const void* polled_at = nullptr;
};

/// Runs one block's threads. They share a fiber, one after another, until one has to wait and keeps
/// it: a kernel without barriers costs one switch per warp.
class Block {
 public:
  explicit Block(dim3 size);

  void start(std::uint64_t number, std::uint64_t seed);
  /// Returns false if the block may be waiting for another one, and should be run again.
  bool run();
  /// Frees the fibers of the threads that have not ended.
  void abandon();
  [[nodiscard]] const Thread& first_polling() const;

  BlockClock clock;
  std::vector<SharedMemory::Saved> saved_memory;

 private:
  [[nodiscard]] Thread& lane_at(std::size_t turn) const;
  void enter(Thread& thread);
  void run_warp(std::size_t warp);
  bool release_barrier();
  static void serve(Fiber& fiber);
  static Fiber& idle_fiber();

  std::vector<Thread> threads_;
  std::span<Thread> warp_;
  std::size_t turn_ = 0;
  std::uint64_t seed_ = 0;
  bool lanes_ascend_ = true;
};

/// What runs on this host thread. Every instrumented access reads it.
struct Running {
  Thread* thread = nullptr;  ///< Null on the host.
  ThreadClock* thread_clock = nullptr;
  const std::byte* stack = nullptr;
  Window* windows = nullptr;
  History* history = nullptr;
  bool has_unordered_write = false;
  bool has_worked = false;    ///< Whether device memory has been used since the latest poll.
  builtins::Atomic atomic{};  ///< The kind of the atomic in progress.
  bool is_aborted = false;

  const Launch* launch = nullptr;
  Block* block = nullptr;
  ThreadOrder* order = nullptr;
  SharedMemory* shared = nullptr;
  WriteLog* writes = nullptr;
  UndefinedValues* undefined = nullptr;
  bool logs_all_writes = false;
  bool may_be_undefined = false;  ///< Whether the kernel has shuffled, or got an undefined value.
  /// Set while the block reruns with other undefined values. Nothing is then recorded or reported.
  bool is_trial = false;
  bool is_trial_void = false;
  bool has_spun = false;
  bool gives_way = false;  ///< A thread wants other kernels to run before it goes on.
  std::uint64_t grid_arrivals = 0;
  std::uint64_t finished_threads = 0;
  std::uint64_t changes = 0;       ///< Counts the changes made by atomics and volatile writes.
  std::uint64_t futile_polls = 0;  ///< The polls since anything last changed or finished.
};

extern thread_local constinit Running running;

/// Leaves the running thread's fiber until its wait is over.
void wait(Thread::State state, const void* pc);
builtins::BarrierCount wait_at_barrier(bool predicate, std::source_location site, const void* pc);
/// Leaves the running thread's fiber for good, and ends its kernel.
[[noreturn]] void abort_kernel();
/// Must be called before a kernel runs on this host thread.
void claim_fibers();

}  // namespace gradrig::emulator
