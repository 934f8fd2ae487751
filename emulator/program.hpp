// The emulator inside a user's own CUDA program, as `gradrig sanitize` builds it.
#pragma once

#include <emulator_api.h>

#include "sim/base/kernel_finding.hpp"

namespace gradrig::builtins {

/// Before the static objects of the program are made.
GRADRIG_EMULATOR_API bool start_program();

}  // namespace gradrig::builtins

namespace gradrig::emulator {

/// Whether this process is a user's CUDA program, and not gradrig or Python.
bool is_whole_program();

/// Passes it on at once, since the program may crash next.
void publish(const KernelFinding& finding);
/// After a finding that a GPU would not survive either.
[[noreturn]] void end_program();
/// An atomic has ordered two threads, so another order of threads could show other races.
void note_order_by_fence();

}  // namespace gradrig::emulator
