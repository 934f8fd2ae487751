#pragma once

#include <string_view>

#include "emulator/detector/history.hpp"
#include "sim/base/kernel_finding.hpp"

namespace gradrig::emulator {

/// A source line, and the GPU thread that ran it if `operation` is a kernel.
KernelFinding::Place place_in(const History::Record* operation, Tick tick, unsigned thread,
                              std::string action, const void* pc);
/// The source line that is running now.
KernelFinding::Place place_now(std::string action, const void* pc);

/// Whether this finding is new. Formatting one is slow, and a bug repeats in every thread.
bool is_first(std::string_view kind, const void* pc, const void* other_pc = nullptr);
bool has_found(std::string_view kind);
/// Records the finding, unless it is a duplicate.
void report(KernelFinding finding);
/// Records the finding and faults the machine. A standalone program also exits.
void report_fatal(KernelFinding finding);
/// Reports an invalid call, with the machine's message as its cause.
void report_invalid_call(const void* call_site);
[[noreturn]] void end_unsupported(const std::string& what, const void* pc);

}  // namespace gradrig::emulator
