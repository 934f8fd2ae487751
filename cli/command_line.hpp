#pragma once

#include <span>

#include "cli/commands.hpp"

namespace gradrig::cli {

/// Applies the words to the settings of the command that they name, and returns that command.
/// Returns null after printing help or the version. Throws InputError.
Command* parse_command_line(std::span<const char* const> words, const Commands& commands);

}  // namespace gradrig::cli
