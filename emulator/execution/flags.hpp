// Atomics, fences and volatile variables, by which threads signal and wait for each other.
#pragma once

#include <builtins/atomics.h>

#include <cstddef>

#include "emulator/detector/access.hpp"

namespace gradrig::emulator {

/// Like on_access(), but other threads may run first.
void on_volatile(const void* pc, const void* address, std::size_t bytes, Kind kind);
/// Like on_volatile(), for an access that the program has declared atomic.
void on_strong_access(const void* pc, const void* address, std::size_t bytes, Kind kind);
[[noreturn]] void trap_at(const void* pc);
/// Implements builtins::atomic().
std::uint64_t run_atomic(const void* pc, void* address, int bytes, builtins::Scope scope,
                         builtins::Atomic kind, builtins::Combine combine, std::uint64_t value,
                         std::uint64_t expected);

}  // namespace gradrig::emulator
