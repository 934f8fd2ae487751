// Atomics, fences and volatile variables, by which threads signal and wait for each other.
#pragma once

#include <cstddef>

#include "emulator/detector/access.hpp"

namespace gradrig::emulator {

/// Like on_access(), and other threads may run first.
void on_volatile(const void* pc, const void* address, std::size_t bytes, Kind kind);

}  // namespace gradrig::emulator
