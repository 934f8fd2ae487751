#pragma once

#include "emulator/execution/block.hpp"

namespace gradrig::emulator {

/// Carries out each operation that all of its lanes have reached, but for those that have ended or
/// do not exist. Returns whether there was any.
bool complete_warp_operations(std::span<Thread> warp, std::span<ThreadClock> clocks);

}  // namespace gradrig::emulator
