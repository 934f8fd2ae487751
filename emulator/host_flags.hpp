// Signalling between the host and running work through memory, with no CUDA call.
#pragma once

#include <cstddef>

#include "emulator/detector/access.hpp"

namespace gradrig::emulator {

/// Handles a volatile or atomic host access. Spinning on pinned or managed memory runs queued work.
void on_host_volatile(const void* pc, const void* address, std::size_t bytes, Kind kind);

/// Notes that a host function has run, and so may have signalled the program.
void note_host_function(Tick operation);
/// Marks the noted host functions as done, when the host reads a flag that they may have set.
void observe_host_functions();

}  // namespace gradrig::emulator
