// Looks up addresses in the process's loaded programs and libraries.
#pragma once

#include <cstddef>
#include <span>

#include "sim/base/kernel_finding.hpp"

namespace gradrig::emulator {

/// The line of the user's own source that made the call which returns to `pc`.
KernelFinding::Place place_of(std::string action, const void* pc);

/// Whether the file is a header of the emulator or of the system.
bool is_of_library(std::string_view file);
bool is_in_emulator(const void* pc);
bool is_in_same_module(const void* a, const void* b);

/// The constants or thread-local variables that hold `address`, which kernels may use. Empty if it
/// is in neither.
std::span<const std::byte> constants_around(const void* address);

}  // namespace gradrig::emulator
