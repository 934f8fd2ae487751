// Decides whether two unordered accesses are a race.
#pragma once

#include "emulator/memory.hpp"

namespace gradrig::emulator {

/// An instruction that uses device memory.
struct Site {
  const void* pc = nullptr;
  bool is_on_host = false;
  /// Whether it has spun on a volatile variable, or has written one on which another site spun.
  bool uses_flag = false;
  /// Whether it has read the value that an atomicCAS then expected.
  bool starts_swap = false;
  Tick changed_in = 0;  ///< The latest kernel in which it is known to have changed a value.
};

/// Returns the site's index, which an Access stores.
unsigned site_at(const void* pc, bool is_on_host);
Site& site(unsigned index);

/// One access, as it is about to happen.
struct Use {
  Region& region;
  const std::byte* address;
  std::size_t bytes;
  Access access;
};

/// Reports a race, unless `earlier` precedes the use or the two may overlap safely. `cell` holds
/// `earlier`. Returns whether they are unordered.
bool check_order(const Use& use, Access earlier, std::span<const Access> cell);
/// A quick test that ignores ordering by fences.
bool plainly_precedes(Access earlier);

/// Call this after a kernel ends, when it is known which volatile variables are flags and which
/// writes never change a value.
void report_undecided_races();

/// Two unordered writes are only a warning if their values are equal, which is known once the
/// second is done. This must be called before the thread's next write, and before it waits or ends.
void compare_written_values();

}  // namespace gradrig::emulator
