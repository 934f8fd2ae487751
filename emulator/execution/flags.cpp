#include "emulator/execution/flags.hpp"

#include "emulator/detector/accesses.hpp"
#include "emulator/detector/bounds.hpp"
#include "emulator/detector/findings.hpp"
#include "emulator/detector/races.hpp"
#include "emulator/execution/block.hpp"
#include "emulator/execution/launch.hpp"
#include "emulator/host_flags.hpp"
#include "emulator/machine.hpp"
#include "emulator/program.hpp"

namespace gradrig::emulator {
namespace {

constexpr unsigned kPollsPerTurn = 8;

/// Notes a read that changes nothing, which means that the thread may be waiting.
void poll(const void* pc, const void* address) {
  Thread& thread = *running.thread;
  const bool is_again = std::exchange(thread.polled, address) == address;
  const bool has_worked = std::exchange(running.has_worked, false);
  if (std::exchange(thread.polled_at, pc) == pc && is_again && !has_worked) {
    site(site_at(pc, false)).uses_flag = true;
    releases().spun_on.insert(address);
    running.has_spun = true;
  }
  running.futile_polls = is_again ? running.futile_polls + 1 : 0;
  if (++thread.polls % kPollsPerTurn == 0) {
    wait(Thread::State::polling, pc);
  }
}

void note_change() {
  ++running.changes;
  running.futile_polls = 0;
  running.thread->polled = nullptr;
}

/// Lets all other threads run first, and in a user's program those of other kernels too.
void hold_back(const void* pc, int turns) {
  for (; turns > 0; --turns) {
    running.gives_way = is_whole_program();
    wait(Thread::State::polling, pc);
  }
}

/// Lets all waiting threads see a flag's value before it changes. A reader that saw a later value
/// would acquire more than it may rely on, which would hide a race.
void let_readers_see(const void* pc, const void* address) {
  if (releases().find_flag(address) != nullptr) {
    hold_back(pc, 2);
  }
}

void publish_write(const void* address, Scope scope, bool may_be_flag) {
  if (running.is_trial) {
    return;
  }
  BlockClock& block = running.block->clock;
  running.order->release(block, running.thread->rank, address, scope);
  if (may_be_flag) {
    if (const Region* region = region_near(address);
        region != nullptr && region->space != Space::shared) {
      running.order->release_unfenced(block, running.thread->rank, address);
    }
  }
}

/// One thread of each block calls this to wait for the other blocks.
void meet_other_blocks(const void* pc) {
  const dim3 grid = running.launch->grid;
  const std::uint64_t blocks = std::uint64_t{grid.x} * grid.y * grid.z;
  const std::uint64_t round = running.grid_arrivals++ / blocks;
  // Alternate two flags, since a fast block can reach the next barrier before a slow one leaves.
  const void* flag = reinterpret_cast<const char*>(running.launch) + (round % 2);
  builtins::fence(Scope::device);
  publish_write(flag, Scope::device, false);
  note_change();
  while (running.grid_arrivals / blocks == round) {
    poll(pc, flag);
  }
  running.order->acquire(running.block->clock, running.thread->rank, flag, Scope::device, false);
}

}  // namespace

void on_volatile(const void* pc, const void* address, std::size_t bytes, Kind kind) {
  if (running.thread == nullptr) {
    return on_host_volatile(pc, address, bytes, kind);
  }
  if (contains({running.stack, Fiber::kStackBytes}, address)) {
    return;
  }
  if (kind == Kind::volatile_read) {
    poll(pc, address);
    running.order->acquire(running.block->clock, running.thread->rank, address, Scope::system,
                           false);
    return on_access(pc, address, bytes, kind);
  }
  // Delay the first such write, so that any thread that would spin on it is seen spinning.
  hold_back(pc, is_first("volatile", pc) ? 4 : 0);
  if (releases().spun_on.contains(address)) {
    site(site_at(pc, false)).uses_flag = true;
  }
  const bool is_flag = running.thread_clock->has_just_fenced;
  if (is_flag || site(site_at(pc, false)).uses_flag) {
    let_readers_see(pc, address);
  }
  on_access(pc, address, bytes, is_flag ? Kind::flag_write : kind);
  publish_write(address, Scope::system, true);
  running.thread_clock->has_just_fenced = is_flag;
  note_change();
}

void on_strong_access(const void* pc, const void* address, std::size_t bytes, Kind kind) {
  {
    // Hold the lock only briefly, since a kernel's thread may be suspended below.
    const MachineLock lock;
    site(site_at(pc, running.thread == nullptr)).uses_flag = true;
  }
  on_volatile(pc, address, bytes, kind);
}

std::uint64_t run_atomic(const void* pc, void* address, int bytes, Scope scope,
                         builtins::Atomic kind, builtins::Combine combine, std::uint64_t value,
                         std::uint64_t expected) {
  using builtins::Atomic;
  std::uint64_t old = 0;
  const auto update = [&] {
    std::memcpy(&old, address, bytes);
    const std::uint64_t next = combine(old, value, expected);
    std::memcpy(address, &next, bytes);
    return next != old;
  };
  if (running.thread == nullptr) {
    const MachineLock lock;
    on_host_volatile(pc, address, bytes, Kind::atomic);
    update();
    return old;
  }
  if (reinterpret_cast<std::uintptr_t>(address) % bytes != 0 && is_first("misaligned", pc)) {
    report(misaligned(pc, address, bytes));
  }
  BlockClock& block = running.block->clock;
  if (kind != Atomic::compare_and_swap) {
    if (running.thread_clock->has_just_fenced && releases().spun_on.contains(address)) {
      let_readers_see(pc, address);
    }
    running.order->acquire(block, running.thread->rank, address, scope, false);
  }
  running.atomic = kind;
  on_access(pc, address, bytes, scope == Scope::block ? Kind::block_atomic : Kind::atomic);
  const bool has_changed = update();
  if (kind == Atomic::compare_and_swap) {
    running.order->acquire(block, running.thread->rank, address, scope, has_changed);
  }
  if (has_changed || running.thread_clock->has_just_fenced) {
    publish_write(address, scope, kind == Atomic::exchange || scope == Scope::system);
  }
  has_changed ? note_change() : poll(pc, address);
  return old;
}

void __nanosleep(unsigned /*nanoseconds*/) {
  wait(Thread::State::polling, __builtin_return_address(0));
}

long long clock64() {
  thread_local long long cycles = 0;
  running.futile_polls = 0;  // The thread may be waiting with a timeout.
  return cycles += 10'000;
}

void trap_at(const void* pc) {
  report_fatal({"trap", "a kernel called __trap", {place_now("called", pc)}});
  abort_kernel();
}

void __trap() { trap_at(__builtin_return_address(0)); }

}  // namespace gradrig::emulator

namespace gradrig::builtins {

using emulator::running;

std::uint64_t atomic(void* address, int bytes, Scope scope, Atomic kind, Combine combine,
                     std::uint64_t value, std::uint64_t expected) {
  return emulator::run_atomic(__builtin_return_address(0), address, bytes, scope, kind, combine,
                              value, expected);
}

std::uint64_t load(const volatile void* address, int bytes) {
  const void* first = const_cast<const void*>(address);
  emulator::on_strong_access(__builtin_return_address(0), first, bytes,
                             emulator::Kind::volatile_read);
  std::uint64_t bits = 0;
  std::memcpy(&bits, first, bytes);
  return bits;
}

void fence(Scope scope) {
  if (running.thread != nullptr) {
    running.order->fence(running.block->clock, running.thread->rank, scope);
  }
}

void grid_barrier(std::source_location site) {
  const void* pc = __builtin_return_address(0);
  if (!running.launch->is_cooperative) {
    emulator::report_fatal({"invalid-call",
                            "a grid can be synchronised only in a cooperative launch",
                            {emulator::place_now("waits", pc)}});
    emulator::abort_kernel();
  }
  emulator::wait_at_barrier(false, site, pc);
  if (running.thread->rank == 0) {
    emulator::meet_other_blocks(pc);
  }
  emulator::wait_at_barrier(false, site, pc);
}

}  // namespace gradrig::builtins
