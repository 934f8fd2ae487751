// Checks each access against the bounds of its memory, and against the accesses before it.
#pragma once

#include <span>

#include "emulator/detector/access.hpp"

namespace gradrig::emulator {

/// An instrumented instruction is about to run, in a kernel or on the host.
void on_access(const void* pc, const void* address, std::size_t bytes, Kind kind);

/// The host is about to compare and swap, so its latest read there has only started that.
void note_swap_on_host(const void* address, std::size_t bytes);

/// The running operation, which is not a kernel, uses all of this. Throws Misuse if it is freed.
void use_range(const void* pointer, std::size_t bytes, Kind kind);
/// What was unwritten stays so in the copy. Null stands for pageable memory.
void use_for_copy(const void* to, const void* from, std::size_t bytes);

/// From now on the host's own accesses there are checked.
void watch_host(std::span<const std::byte> range);
void unwatch_host();
bool is_watched_on_host(const void* address);
/// The host may not use this pageable memory until it has waited for the operation.
void expect_download(std::span<const std::byte> range, Tick operation);

/// Each instruction remembers the memory that it used last, until this is called.
void forget_windows();

}  // namespace gradrig::emulator
