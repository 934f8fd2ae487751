// The emulator inside a user's own CUDA program, as `gradrig sanitize` builds it.
#pragma once

#include <emulator_api.h>

#include "sim/base/kernel_finding.hpp"

namespace gradrig::builtins {

/// Runs before the program's static objects are constructed.
GRADRIG_EMULATOR_API bool start_program();

}  // namespace gradrig::builtins

namespace gradrig::emulator {

/// Whether this process is a user's CUDA program, and not gradrig or Python.
bool is_whole_program();

/// Logs the finding at once, since the program may crash next.
void publish(const KernelFinding& finding);
/// Exits after a finding that would be fatal on a GPU too.
[[noreturn]] void end_program();
/// An atomic has ordered two threads, so another order of threads could show other races.
void note_order_by_fence();

}  // namespace gradrig::emulator
