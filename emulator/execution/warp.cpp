#include "emulator/execution/warp.hpp"

#include "emulator/detector/findings.hpp"
#include "emulator/execution/undefined.hpp"
#include "emulator/machine.hpp"

namespace gradrig::emulator {
namespace {

unsigned bit_of(const Thread& thread) { return 1U << (thread.rank % warpSize); }

std::uint64_t undefined_value(const Thread& thread) {
  return running.undefined->give(
      thread, thread.pc,
      "the shuffle reads a lane that has ended, does not exist, or is not in the mask");
}

bool complete(const Thread& caller, std::span<Thread> warp, std::span<ThreadClock> clocks) {
  const Thread::State operation = caller.state;
  const unsigned mask = caller.mask;
  unsigned arrived = 0;
  unsigned votes = 0;
  for (const Thread& thread : warp) {
    if (thread.state == operation && thread.mask == mask &&
        (operation != Thread::State::at_activemask || thread.pc == caller.pc)) {
      arrived |= bit_of(thread);
      votes |= thread.offered != 0 ? bit_of(thread) : 0;
    } else if ((mask & bit_of(thread)) != 0 && thread.state != Thread::State::done &&
               operation != Thread::State::at_activemask) {
      return false;
    }
  }
  for (Thread& thread : warp) {
    if ((arrived & bit_of(thread)) == 0) {
      continue;
    }
    thread.state = Thread::State::ready;
    thread.received = votes;
    if (operation == Thread::State::at_shuffle) {
      thread.received = ((arrived >> thread.source) & 1U) != 0 ? warp[thread.source].offered
                                                               : undefined_value(thread);
    }
  }
  if (operation == Thread::State::at_syncwarp) {
    running.order->sync_warp(clocks, mask);
  }
  return true;
}

}  // namespace

std::uint64_t warp_operation(Thread::State operation, unsigned mask, std::uint64_t offered,
                             const void* pc) {
  Thread& thread = *running.thread;
  if ((mask & bit_of(thread)) == 0) {
    report_fatal({"wrong-mask",
                  fmt::format("a lane is not in the mask {:#010x} of its own warp operation", mask),
                  {place_now("used", pc)}});
    abort_kernel();
  }
  thread.mask = mask;
  thread.offered = offered;
  wait(operation, pc);
  return thread.received;
}

std::uint64_t shuffle_at(const void* pc, unsigned mask, std::uint64_t bits, int source) {
  running.thread->source = source;
  running.may_be_undefined = true;
  return warp_operation(Thread::State::at_shuffle, mask, bits, pc);
}

bool complete_warp_operations(std::span<Thread> warp, std::span<ThreadClock> clocks) {
  bool completed = false;
  for (const Thread& thread : warp) {
    if (thread.state >= Thread::State::at_shuffle && thread.state < Thread::State::at_activemask) {
      completed = complete(thread, warp, clocks) || completed;
    }
  }
  // The active mask is known only once no other lane can move.
  const auto asking = std::ranges::find(warp, Thread::State::at_activemask, &Thread::state);
  return completed || (asking != warp.end() && complete(*asking, warp, clocks));
}

void __syncwarp(unsigned mask) { warp_operation(Thread::State::at_syncwarp, mask, 0); }

unsigned __ballot_sync(unsigned mask, int predicate) {
  return warp_operation(Thread::State::at_vote, mask, predicate != 0 ? 1 : 0);
}

unsigned __activemask() { return warp_operation(Thread::State::at_activemask, ~0U, 1); }

}  // namespace gradrig::emulator

namespace gradrig::builtins {

int lane() { return static_cast<int>(emulator::running.thread->rank % warpSize); }

std::uint64_t shuffle(unsigned mask, std::uint64_t bits, int source) {
  return emulator::shuffle_at(__builtin_return_address(0), mask, bits, source);
}

}  // namespace gradrig::builtins
