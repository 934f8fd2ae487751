#pragma once

#include <span>

#include "cli/commands.hpp"

namespace gradrig::cli {

/// Gives the words to the settings of the command that they name, and returns it. Null if help or
/// the version was asked for, and has been printed. Throws InputError.
Command* parse_command_line(std::span<const char* const> words, const Commands& commands);

}  // namespace gradrig::cli
