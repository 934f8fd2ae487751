#pragma once

#include "emulator/execution/block.hpp"

namespace gradrig::emulator {

/// The running thread waits for the lanes of the mask, and gets the result.
std::uint64_t warp_operation(Thread::State operation, unsigned mask, std::uint64_t offered,
                             const void* pc = __builtin_return_address(0));
std::uint64_t shuffle_at(const void* pc, unsigned mask, std::uint64_t bits, int source);

/// Carries out each operation that all of its lanes have reached, but for those that have ended or
/// do not exist. Returns whether there was any.
bool complete_warp_operations(std::span<Thread> warp, std::span<ThreadClock> clocks);

}  // namespace gradrig::emulator
