#include "gpu/emulator/grid.hpp"

#include <gradrig/random.hpp>
#include <memory>
#include <numeric>
#include <span>
#include <vector>

#include "gpu/emulator/fiber.hpp"
#include "gpu/emulator/machine.hpp"
#include "gpu/emulator/memory.hpp"

namespace gradrig::emulator {

thread_local constinit dim3 threadIdx;
thread_local constinit dim3 blockIdx;
thread_local constinit dim3 blockDim;
thread_local constinit dim3 gridDim;

namespace {

/// A seeded visit of 0 to count - 1 that needs no table.
class Shuffle {
 public:
  Shuffle(std::uint64_t count, std::uint64_t seed)
      : count_(count), current_(seed % count), stride_(mix(seed) % count) {
    while (std::gcd(stride_, count_) != 1) {
      ++stride_;
    }
  }
  std::uint64_t next() { return current_ = (current_ + stride_) % count_; }

 private:
  std::uint64_t count_;
  std::uint64_t current_;
  std::uint64_t stride_;
};

dim3 coordinates(std::uint64_t index, dim3 extent) {
  return {static_cast<unsigned>(index % extent.x),
          static_cast<unsigned>(index / extent.x % extent.y),
          static_cast<unsigned>(index / extent.x / extent.y)};
}

struct Thread {
  enum class State : std::uint8_t { fresh, ready, at_barrier, at_shuffle, at_vote, done };

  dim3 index;
  int lane = 0;
  State state = State::fresh;
  Fiber* fiber = nullptr;
  std::source_location barrier{};
  // The arguments and the result of a warp operation.
  unsigned mask = 0;
  int source = 0;
  std::uint64_t offered = 0;
  std::uint64_t received = 0;

  [[nodiscard]] bool in_warp_operation() const {
    return state == State::at_shuffle || state == State::at_vote;
  }
};

using State = Thread::State;

/// Runs blocks. Threads share a fiber, one after another, until one has to wait and keeps it: a
/// kernel without barriers costs one switch per warp.
class Multiprocessor {
 public:
  static Multiprocessor& instance() {
    thread_local Multiprocessor multiprocessor;
    return multiprocessor;
  }

  void run(dim3 grid, dim3 block, int device, const std::function<void()>& body) {
    gridDim = grid;
    blockDim = block;
    body_ = &body;
    threads_.resize(std::size_t{block.x} * block.y * block.z);
    for (std::size_t i = 0; i < threads_.size(); ++i) {
      threads_[i] = {coordinates(i, block), static_cast<int>(i % warpSize)};
    }
    seed_ = CounterRng(machine().seed).bits(machine().kernels_run++);
    const std::uint64_t blocks = std::uint64_t{grid.x} * grid.y * grid.z;
    Shuffle order(blocks, seed_);
    set_running_kernel({device, [] { instance().abort(); }});
    aborted_ = false;
    for (std::uint64_t i = 0; i < blocks && !aborted_; ++i) {
      blockIdx = coordinates(order.next(), grid);
      run_block();
    }
    set_running_kernel({});
    if (aborted_) {
      idle_.clear();
      fibers_.clear();
    }
  }

  [[nodiscard]] Thread& current() const { return *current_; }

  /// Called on the current thread's fiber, which it leaves until the wait is over.
  void wait(State state) const {
    current_->state = state;
    current_->fiber->yield();
  }

 private:
  void abort() {
    aborted_ = true;
    current_->fiber->yield();
  }

  void fail(std::string cause) {
    machine().fault(std::move(cause));
    aborted_ = true;
  }

  void run_block() {
    for (Thread& thread : threads_) {
      thread.state = State::fresh;
    }
    const std::size_t warps = (threads_.size() + warpSize - 1) / warpSize;
    for (bool waiting = true; waiting; waiting = !aborted_ && release_barrier()) {
      Shuffle order(warps, seed_ = mix(seed_));
      for (std::size_t i = 0; i < warps && !aborted_; ++i) {
        const std::span rest = std::span(threads_).subspan(order.next() * warpSize);
        warp_ = rest.first(std::min<std::size_t>(warpSize, rest.size()));
        run_warp();
      }
    }
  }

  /// Lanes do not run in lockstep, nor always upwards.
  Thread& lane_at(std::size_t turn) {
    return warp_[seed_ % 2 == 0 ? turn : warp_.size() - 1 - turn];
  }

  void enter(Thread& thread) {
    current_ = &thread;
    threadIdx = thread.index;
  }

  void run_warp() {
    for (bool moving = true; moving; moving = !aborted_ && complete_warp_operations()) {
      for (turn_ = 0; turn_ < warp_.size() && !aborted_; ++turn_) {
        Thread& thread = lane_at(turn_);
        if (thread.state == State::fresh) {
          idle_fiber().resume();
        } else if (thread.state == State::ready) {
          enter(thread);
          thread.fiber->resume();
        }
      }
    }
  }

  Fiber& idle_fiber() {
    if (idle_.empty()) {
      return *fibers_.emplace_back(std::make_unique<Fiber>(serve));
    }
    Fiber& fiber = *idle_.back();
    idle_.pop_back();
    return fiber;
  }

  /// A fiber's life: run fresh threads for as long as the next lane is one.
  static void serve(Fiber& fiber) {
    Multiprocessor& self = instance();
    while (true) {
      Thread& thread = self.lane_at(self.turn_);
      thread.fiber = &fiber;
      self.enter(thread);
      (*self.body_)();
      thread.state = State::done;
      if (self.turn_ + 1 < self.warp_.size() &&
          self.lane_at(self.turn_ + 1).state == State::fresh) {
        ++self.turn_;
      } else {
        self.idle_.push_back(&fiber);
        fiber.yield();
      }
    }
  }

  /// Returns whether any lanes were released.
  bool complete_warp_operations() {
    bool released = false;
    const Thread* stuck = nullptr;
    for (const Thread& thread : warp_) {
      if (thread.in_warp_operation()) {
        const bool completed = complete(thread.state, thread.mask, thread.lane);
        released = released || completed;
        stuck = completed ? stuck : &thread;
      }
    }
    if (stuck != nullptr && !released) {
      fail(fmt::format("the lanes of mask {:#010x} do not all take part in a warp operation",
                       stuck->mask));
    }
    return released;
  }

  bool complete(State operation, unsigned mask, int caller) {
    const auto named = [mask](int lane) { return ((mask >> lane) & 1U) != 0; };
    unsigned arrived = 0;
    unsigned votes = 0;
    for (const Thread& thread : warp_) {
      if (thread.state == operation && thread.mask == mask && named(thread.lane)) {
        arrived |= 1U << thread.lane;
        votes |= (thread.offered != 0 ? 1U : 0U) << thread.lane;
      }
    }
    if (arrived != mask || !named(caller)) {
      return false;
    }
    for (Thread& thread : warp_) {
      if (!named(thread.lane)) {
        continue;
      }
      if (operation == State::at_shuffle && !named(thread.source)) {
        fail(fmt::format("lane {} shuffles from lane {}, which is not in the mask", thread.lane,
                         thread.source));
        return false;
      }
      thread.received = operation == State::at_vote ? votes : warp_[thread.source].offered;
      thread.state = State::ready;
    }
    return true;
  }

  /// Returns false once the block is done.
  bool release_barrier() {
    const auto first = std::ranges::find(threads_, State::at_barrier, &Thread::state);
    if (first == threads_.end()) {
      return false;
    }
    const std::source_location site = first->barrier;
    for (Thread& thread : threads_) {
      if (thread.state != State::at_barrier || thread.barrier.line() != site.line() ||
          thread.barrier.column() != site.column()) {
        fail(fmt::format("divergent barrier: not every thread reaches __syncthreads at {}:{}",
                         site.file_name(), site.line()));
        return false;
      }
      thread.state = State::ready;
    }
    return true;
  }

  const std::function<void()>* body_ = nullptr;
  std::vector<Thread> threads_;
  std::span<Thread> warp_;
  std::size_t turn_ = 0;
  Thread* current_ = nullptr;
  std::uint64_t seed_ = 0;
  bool aborted_ = false;
  std::vector<std::unique_ptr<Fiber>> fibers_;
  std::vector<Fiber*> idle_;
};

std::uint64_t warp_operation(State operation, unsigned mask, std::uint64_t offered, int source) {
  const Multiprocessor& multiprocessor = Multiprocessor::instance();
  Thread& thread = multiprocessor.current();
  thread.mask = mask;
  thread.offered = offered;
  thread.source = source;
  multiprocessor.wait(operation);
  return thread.received;
}

}  // namespace

void run_grid(dim3 grid, dim3 block, int device, const std::function<void()>& thread) {
  Multiprocessor::instance().run(grid, block, device, thread);
}

void __syncthreads(std::source_location site) {
  const Multiprocessor& multiprocessor = Multiprocessor::instance();
  multiprocessor.current().barrier = site;
  multiprocessor.wait(State::at_barrier);
}

int lane_id() { return Multiprocessor::instance().current().lane; }

std::uint64_t shuffle_bits(unsigned mask, std::uint64_t bits, int source) {
  return warp_operation(State::at_shuffle, mask, bits, source);
}

unsigned __ballot_sync(unsigned mask, int predicate) {
  return warp_operation(State::at_vote, mask, predicate != 0 ? 1 : 0, 0);
}

}  // namespace gradrig::emulator
