// The fast path, for an access that clearly follows all those in its cells. on_access() handles the
// rest.
#pragma once

#include "emulator/detector/accesses.hpp"
#include "emulator/detector/bounds.hpp"
#include "emulator/execution/block.hpp"
#include "emulator/execution/write_log.hpp"

namespace gradrig::emulator {

/// The memory that one instruction used last.
struct Window {
  static constexpr std::size_t kCount = 1024;
  static std::size_t index_of(const void* pc) {
    return reinterpret_cast<std::uintptr_t>(pc) / 4 % kCount;
  }

  const void* pc = nullptr;
  Bounds bounds{};
  bool is_recorded = true;
  bool is_logged = false;  ///< Whether its writes go to the WriteLog.
  unsigned site = 0;
  Tick ordered_before = 0;  ///< Accesses before this tick are known to precede.

  // The instruction's latest read.
  const void* address = nullptr;
  Tick tick = 0;
  const Thread* thread = nullptr;
  bool is_by_several = false;  ///< Whether two threads have read that address at that tick.
};

/// Returns false if the access needs the slow path, which may safely record it again.
template <Kind Plain>
bool record_quickly(const Running& now, const Window& window, const void* address,
                    std::size_t bytes) {
  // Local copies, which the compiler need not reload after each store.
  const Tick ordered_before = window.ordered_before;
  const Tick turn = now.block->clock.turn;
  const Tick barrier = now.block->clock.barrier;
  const Access access(now.history->now(), now.thread->rank, window.site, Plain);
  const auto precedes = [=](Access earlier) {
    return earlier.tick() < ordered_before ||
           (earlier.tick() >= turn &&
            (earlier.tick() < barrier || earlier.thread() == access.thread()));
  };
  Region& region = *window.bounds.region;
  const auto [cells, size] = region.shadow.existing_cells(
      static_cast<const std::byte*>(address) - region.data.data(), bytes);
  for (Access* cell = cells.data(); cell != std::to_address(cells.end()); cell += size) {
    const Access write = cell[0];
    const Access first = cell[1];
    const Access last = cell[size - 1];
    if (!precedes(write)) {
      return false;
    }
    if (Plain == Kind::write && precedes(first) && precedes(last)) {
      cell[0] = access;
      cell[1] = cell[size - 1] = Access();
    } else if (Plain == Kind::read && !is_unwritten(write) && first.kind() == Plain &&
               last.kind() == Plain) {
      cell[precedes(first) || (!precedes(last) && first.tick() > last.tick()) ? 1 : size - 1] =
          access;
    } else {
      return false;
    }
  }
  return !cells.empty();
}

/// Not inlined, so that accesses which need no record do not have to save registers.
template <Kind Plain, std::size_t Bytes>
__attribute__((noinline, flatten)) void record_plain(const void* pc, const void* address,
                                                     Window& window, bool is_again) {
  const Running& now = running;
  const bool is_plain =
      Plain == Kind::read || !(now.has_unordered_write || now.thread_clock->has_just_fenced);
  if (!is_plain || window.ordered_before == 0 ||
      !record_quickly<Plain>(now, window, address, Bytes)) {
    return on_access(pc, address, Bytes, Plain);
  }
  window.address = address;
  window.tick = now.history->now();
  window.is_by_several = std::exchange(window.thread, now.thread) != now.thread && is_again;
}

template <std::size_t Bytes>
__attribute__((noinline)) void record_logged(const void* pc, const void* address, Window& window) {
  if (running.has_unordered_write || !window.is_recorded) {
    return on_access(pc, address, Bytes, Kind::write);
  }
  running.writes->add(address, Bytes, window.site);
  record_plain<Kind::write, Bytes>(pc, address, window, false);
}

template <Kind Plain, std::size_t Bytes>
void on_plain_access(const void* pc, const void* address) {
  Running& now = running;
  if (now.thread == nullptr) {
    return on_access(pc, address, Bytes, Plain);
  }
  if (contains({now.stack, Fiber::kStackBytes}, address)) {
    return;
  }
  Window& window = now.windows[Window::index_of(pc)];
  if (window.pc != pc || !contains(window.bounds.range, address, Bytes)) {
    return on_access(pc, address, Bytes, Plain);
  }
  if (window.bounds.region == nullptr) {
    return;
  }
  now.has_worked = true;
  if (Plain == Kind::write && window.is_logged) {
    return record_logged<Bytes>(pc, address, window);
  }
  const bool is_again =
      Plain == Kind::read && window.address == address && window.tick == now.history->now();
  // Two threads' reads are enough: a write that races with a third also races with one of them.
  if (window.is_recorded && (!is_again || !window.is_by_several)) {
    record_plain<Plain, Bytes>(pc, address, window, is_again);
  }
}

}  // namespace gradrig::emulator
