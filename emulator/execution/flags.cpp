#include "emulator/execution/flags.hpp"

#include "emulator/detector/accesses.hpp"
#include "emulator/detector/bounds.hpp"
#include "emulator/detector/findings.hpp"
#include "emulator/detector/races.hpp"
#include "emulator/execution/block.hpp"
#include "emulator/execution/grid.hpp"
#include "emulator/machine.hpp"

namespace gradrig::emulator {
namespace {

constexpr unsigned kPollsPerTurn = 8;
constexpr std::uint64_t kPollsOfDeadlock = 1U << 22U;

/// The thread looks at an address and changes nothing, so it may be waiting.
void poll(const void* pc, const void* address) {
  Thread& thread = *running.thread;
  const bool is_again = std::exchange(thread.polled, address) == address;
  const bool has_worked = std::exchange(running.has_worked, false);
  if (std::exchange(thread.polled_at, pc) == pc && is_again && !has_worked) {
    site(site_at(pc, false)).uses_flag = true;
    running.spun_on->insert(address);
  }
  running.futile_polls = is_again ? running.futile_polls + 1 : 0;
  if (running.futile_polls > kPollsOfDeadlock) {
    report_fatal({"deadlock",
                  "deadlock: a thread spins on a value that no other can change",
                  {place_now("waits", pc)},
                  fmt::format("every thread that has started is waiting; at most {} run at once",
                              kMostResidentThreads)});
    abort_kernel();
  }
  if (++thread.polls % kPollsPerTurn == 0) {
    wait(Thread::State::polling, pc);
  }
}

void note_change() {
  ++running.changes;
  running.futile_polls = 0;
  running.thread->polled = nullptr;
}

}  // namespace

void on_volatile(const void* pc, const void* address, std::size_t bytes, Kind kind) {
  if (running.thread == nullptr || contains({running.stack, Fiber::kStackBytes}, address)) {
    return on_access(pc, address, bytes, kind);
  }
  BlockClock& block = running.block->clock;
  const unsigned thread = running.thread->rank;
  if (kind == Kind::volatile_read) {
    poll(pc, address);
    running.order->acquire(block, thread, address, Scope::device, false);
    return on_access(pc, address, bytes, kind);
  }
  // The first such write is held back, so that whoever would spin on it is seen to.
  for (int turns = is_first("volatile", pc) ? 4 : 0; turns > 0; --turns) {
    wait(Thread::State::polling, pc);
  }
  if (running.spun_on->contains(address)) {
    site(site_at(pc, false)).uses_flag = true;
  }
  const bool is_flag = running.thread_clock->has_just_fenced;
  on_access(pc, address, bytes, is_flag ? Kind::flag_write : kind);
  running.order->release(block, thread, address, Scope::device);
  running.thread_clock->has_just_fenced = is_flag;
  note_change();
}

void __nanosleep(unsigned /*nanoseconds*/) {
  wait(Thread::State::polling, __builtin_return_address(0));
}

long long clock64() {
  thread_local long long cycles = 0;
  running.futile_polls = 0;  // It may be waiting with a timeout.
  return cycles += 10'000;
}

void __trap() {
  report_fatal(
      {"trap", "a kernel called __trap", {place_now("called", __builtin_return_address(0))}});
  abort_kernel();
}

}  // namespace gradrig::emulator

namespace gradrig::builtins {

using emulator::running;

std::uint64_t atomic(void* address, int bytes, Scope scope, Atomic kind, Combine combine,
                     std::uint64_t value, std::uint64_t expected) {
  const void* pc = __builtin_return_address(0);
  if (reinterpret_cast<std::uintptr_t>(address) % bytes != 0 &&
      emulator::is_first("misaligned", pc)) {
    emulator::report(emulator::misaligned(pc, address, bytes));
  }
  emulator::BlockClock& block = running.block->clock;
  if (kind != Atomic::compare_and_swap) {
    running.order->acquire(block, running.thread->rank, address, scope, false);
  }
  running.atomic = kind;
  emulator::on_access(
      pc, address, bytes,
      scope == Scope::block ? emulator::Kind::block_atomic : emulator::Kind::atomic);
  std::uint64_t old = 0;
  std::memcpy(&old, address, bytes);
  const std::uint64_t next = combine(old, value, expected);
  std::memcpy(address, &next, bytes);

  if (kind == Atomic::compare_and_swap) {
    running.order->acquire(block, running.thread->rank, address, scope, next != old);
  }
  if (next != old || running.thread_clock->has_just_fenced) {
    running.order->release(block, running.thread->rank, address, scope);
  }
  next == old ? emulator::poll(pc, address) : emulator::note_change();
  return old;
}

void fence(Scope scope) { running.order->fence(running.block->clock, running.thread->rank, scope); }

}  // namespace gradrig::builtins
