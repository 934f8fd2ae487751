#pragma once

#include "emulator/execution/block.hpp"

namespace gradrig::emulator {

/// The running thread waits for the lanes of the mask, and gets the result.
std::uint64_t warp_operation(Thread::State operation, unsigned mask, std::uint64_t offered,
                             const void* pc = __builtin_return_address(0));
std::uint64_t shuffle_at(const void* pc, unsigned mask, std::uint64_t bits, int source);

/// Completes each operation that all its lanes have reached, ignoring lanes that have ended or do
/// not exist. Returns whether it completed any.
bool complete_warp_operations(std::span<Thread> warp, std::span<ThreadClock> clocks);

}  // namespace gradrig::emulator
