#pragma once

#include <string>
#include <vector>

namespace gradrig::sanitize {

using Words = std::vector<std::string>;

/// Runs a command, with further NAME=VALUE `variables`, and returns its status as waitpid gives it.
/// A `detached` one has no input or output. Throws MachineError if it cannot start.
int run_process(Words command, Words variables = {}, bool detached = false);

}  // namespace gradrig::sanitize
