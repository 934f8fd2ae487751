// How the host and running work signal each other with no call of CUDA.
#pragma once

#include <cstddef>

#include "emulator/detector/access.hpp"

namespace gradrig::emulator {

/// The host's volatile or atomic access. If it spins on pinned or managed memory, queued work runs.
void on_host_volatile(const void* pc, const void* address, std::size_t bytes, Kind kind);

/// A host function has run, and may have told the program so.
void note_host_function(Tick operation);
/// The host reads a flag, which such a function may have set. It then knows that those are done.
void observe_host_functions();

}  // namespace gradrig::emulator
