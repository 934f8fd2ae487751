#pragma once

#include <string_view>

#include "emulator/detector/history.hpp"
#include "sim/base/kernel_finding.hpp"

namespace gradrig::emulator {

/// A line, with the GPU thread that ran it, if `operation` is a kernel.
KernelFinding::Place place_in(const History::Record* operation, Tick tick, unsigned thread,
                              std::string action, const void* pc);
/// A line that is being run.
KernelFinding::Place place_now(std::string action, const void* pc);

/// Whether this is the first time. Wording a finding is slow, and a bug repeats in every thread.
bool is_first(std::string_view kind, const void* pc, const void* other_pc = nullptr);
bool has_found(std::string_view kind);
/// Keeps it, unless it repeats another.
void report(KernelFinding finding);
/// Also faults the machine, and ends a whole program.
void report_fatal(KernelFinding finding);
/// The cause is the machine's message.
void report_invalid_call(const void* call_site);
[[noreturn]] void end_unsupported(const std::string& what, const void* pc);

}  // namespace gradrig::emulator
