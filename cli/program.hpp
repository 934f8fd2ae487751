#pragma once

#include <span>

#include "cli/commands.hpp"

namespace gradrig::cli {

/// Runs a command line, once in a process. An error becomes one line on stderr, and its exit
/// status.
ExitStatus run_program(std::span<const char* const> words, const std::string& program,
                       const Commands& commands);

}  // namespace gradrig::cli
