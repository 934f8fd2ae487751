// Checks each access against the bounds of its memory, and against the accesses before it.
#pragma once

#include <span>

#include "emulator/detector/access.hpp"

namespace gradrig::emulator {

/// An instrumented instruction is about to run, in a kernel or on the host.
void on_access(const void* pc, const void* address, std::size_t bytes, Kind kind);

/// Marks the host's latest read of the address as the start of a compare-and-swap.
void note_swap_on_host(const void* address, std::size_t bytes);

/// Records an access to the range by a running non-kernel operation. Throws Misuse if it is freed.
void use_range(const void* pointer, std::size_t bytes, Kind kind);
/// Records a copy, in which unwritten bytes stay unwritten. Null stands for pageable memory.
void use_for_copy(const void* to, const void* from, std::size_t bytes);

/// Starts checking the host's own accesses to the range.
void watch_host(std::span<const std::byte> range);
void unwatch_host();
bool is_watched_on_host(const void* address);
/// The host may not use this pageable memory until it has waited for the operation.
void expect_download(std::span<const std::byte> range, Tick operation);

/// Clears each instruction's cache of the memory that it used last.
void forget_windows();

}  // namespace gradrig::emulator
