#include "emulator/execution/block.hpp"

#include <thread>

#include "emulator/detector/findings.hpp"
#include "emulator/detector/races.hpp"
#include "emulator/execution/launch.hpp"
#include "emulator/execution/shuffle.hpp"
#include "emulator/execution/warp.hpp"
#include "emulator/machine.hpp"

namespace gradrig::emulator {

thread_local constinit Running running;

// Kernels see these as the read-only threadIdx and blockIdx.
GRADRIG_EMULATOR_API thread_local constinit uint3 thread_index asm("gradrig_thread_index"){};
GRADRIG_EMULATOR_API thread_local constinit uint3 block_index asm("gradrig_block_index"){};

namespace {

using State = Thread::State;

struct Fibers {
  std::vector<std::unique_ptr<Fiber>> all;
  std::vector<Fiber*> idle;
  std::thread::id host_thread;
};

void settle_writes() {
  if (running.has_unordered_write) {
    compare_written_values();
  }
}

void report_waiting(std::string kind, std::string message,
                    std::initializer_list<const Thread*> threads) {
  KernelFinding finding{std::move(kind), std::move(message)};
  for (const Thread* thread : threads) {
    finding.places.push_back(
        place_in(history().running(), history().now(), thread->rank, "waits", thread->pc));
  }
  report_fatal(std::move(finding));
  running.is_aborted = true;
}

}  // namespace

Block::Block(dim3 size) : threads_(std::size_t{size.x} * size.y * size.z) {
  for (unsigned rank = 0; rank < threads_.size(); ++rank) {
    threads_[rank] = {coordinates(rank, size), rank};
  }
}

void Block::start(std::uint64_t number, std::uint64_t seed) {
  seed_ = seed;
  clock.block = number;
  clock.turn = clock.barrier = clock.acquired = 0;
  clock.threads.assign(threads_.size(), {});
  for (Thread& thread : threads_) {
    thread.state = State::fresh;
    thread.polled = nullptr;
    thread.polls = 0;
    thread.fiber = nullptr;
  }
}

bool Block::run() {
  running.block = this;
  running.order->begin_turn(clock);
  block_index = coordinates(clock.block, running.launch->grid);
  const std::size_t warps = (threads_.size() + warpSize - 1) / warpSize;
  const bool reversed = machine().reverses_order;
  do {
    Shuffle order(warps, seed_ = mix(seed_), reversed);
    lanes_ascend_ = (seed_ % 2 == 0) != reversed;
    for (std::size_t i = 0; i < warps && !running.is_aborted; ++i) {
      run_warp(order.next());
    }
    if (!running.is_aborted && std::ranges::count(threads_, State::polling, &Thread::state) > 0) {
      return false;
    }
  } while (!running.is_aborted && release_barrier());
  return true;
}

void Block::abandon() {
  for (Thread& thread : threads_) {
    if (thread.state != State::done && thread.fiber != nullptr) {
      thread.fiber->restart();
      per_machine<Fibers>().idle.push_back(std::exchange(thread.fiber, nullptr));
    }
  }
}

const Thread& Block::first_polling() const {
  return *std::ranges::find(threads_, State::polling, &Thread::state);
}

/// Lanes do not run in lockstep, nor always in ascending order.
Thread& Block::lane_at(std::size_t turn) const {
  return warp_[lanes_ascend_ ? turn : warp_.size() - 1 - turn];
}

void Block::enter(Thread& thread) {
  Running& now = running;
  now.thread = &thread;
  now.thread_clock = &clock.threads[thread.rank];
  now.stack = thread.fiber->stack();
  thread_index = thread.index;
}

/// A warp runs as far as it can before the next starts, so that a missing barrier gives a wrong
/// answer too.
void Block::run_warp(std::size_t warp) {
  const std::span rest = std::span(threads_).subspan(warp * warpSize);
  warp_ = rest.first(std::min<std::size_t>(warpSize, rest.size()));
  for (Thread& thread : warp_) {
    thread.state = thread.state == State::polling ? State::ready : thread.state;
  }
  do {
    for (turn_ = 0; turn_ < warp_.size() && !running.is_aborted; ++turn_) {
      Thread& thread = lane_at(turn_);
      if (thread.state == State::fresh) {
        idle_fiber().resume();
      } else if (thread.state == State::ready) {
        enter(thread);
        thread.fiber->resume();
      }
    }
    running.thread = nullptr;
  } while (!running.is_aborted &&
           complete_warp_operations(
               warp_, std::span(clock.threads).subspan(warp * warpSize, warp_.size())));
}

Fiber& Block::idle_fiber() {
  // Each guard page takes one of the few mappings that a process may have.
  constexpr std::size_t kMostGuardPages = 2048;
  auto& fibers = per_machine<Fibers>();
  if (fibers.idle.empty()) {
    return *fibers.all.emplace_back(
        std::make_unique<Fiber>(serve, fibers.all.size() < kMostGuardPages));
  }
  Fiber& fiber = *fibers.idle.back();
  fibers.idle.pop_back();
  return fiber;
}

/// The body of a fiber. Runs threads for as long as the next lane has not started.
void Block::serve(Fiber& fiber) {
  Running& now = running;
  while (true) {
    Block& self = *now.block;
    Thread& thread = self.lane_at(self.turn_);
    thread.fiber = &fiber;
    self.enter(thread);
    now.launch->call.run_thread(now.launch->call.closure);
    settle_writes();
    thread.state = State::done;
    ++now.finished_threads;
    now.futile_polls = 0;
    if (self.turn_ + 1 < self.warp_.size() && self.lane_at(self.turn_ + 1).state == State::fresh) {
      ++self.turn_;
    } else {
      per_machine<Fibers>().idle.push_back(&fiber);
      fiber.yield();
    }
  }
}

/// Threads that have ended need not take part. Returns false once the block is done.
bool Block::release_barrier() {
  const Thread* first = nullptr;
  builtins::BarrierCount count{};
  for (const Thread& thread : threads_) {
    if (thread.state == State::done) {
      continue;
    }
    if (thread.state != State::at_barrier) {
      report_waiting(
          "deadlock",
          fmt::format("the lanes of mask {:#010x} do not all take part in a warp operation",
                      thread.mask),
          {&thread});
      return false;
    }
    first = first == nullptr ? &thread : first;
    if (thread.barrier.line() != first->barrier.line() ||
        thread.barrier.column() != first->barrier.column()) {
      report_waiting(
          "divergent-barrier",
          fmt::format("divergent barrier: not every thread reaches __syncthreads at {}:{}",
                      first->barrier.file_name(), first->barrier.line()),
          {first, &thread});
      return false;
    }
    count.raised += static_cast<int>(thread.offered);
    ++count.arrived;
  }
  for (Thread& thread : threads_) {
    if (thread.state == State::at_barrier) {
      thread.state = State::ready;
      thread.received = builtins::to_bits(count);
      thread.polled = nullptr;
    }
  }
  running.order->barrier(clock);
  return first != nullptr;
}

void wait(State state, const void* pc) {
  settle_writes();
  Thread& thread = *running.thread;
  thread.state = state;
  thread.pc = pc;
  thread.fiber->yield();
}

void abort_kernel() {
  settle_writes();
  running.is_aborted = true;
  running.thread->fiber->yield();
  std::abort();
}

void claim_fibers() {
  auto& fibers = per_machine<Fibers>();
  // An idle fiber caches the addresses of thread-local variables of its last host thread.
  if (std::exchange(fibers.host_thread, std::this_thread::get_id()) != std::this_thread::get_id()) {
    std::ranges::for_each(fibers.idle, &Fiber::restart);
  }
}

builtins::BarrierCount wait_at_barrier(bool predicate, std::source_location site, const void* pc) {
  Thread& thread = *running.thread;
  thread.barrier = site;
  thread.offered = predicate ? 1 : 0;
  wait(State::at_barrier, pc);
  return builtins::from_bits<builtins::BarrierCount>(thread.received);
}

}  // namespace gradrig::emulator

gradrig::builtins::BarrierCount gradrig::builtins::barrier(bool predicate,
                                                           std::source_location site) {
  return emulator::wait_at_barrier(predicate, site, __builtin_return_address(0));
}
