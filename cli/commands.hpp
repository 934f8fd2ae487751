#pragma once

#include "cli/command.hpp"

namespace gradrig::cli {

using Commands = std::vector<std::unique_ptr<Command>>;

/// The commands, in the order in which the help lists them.
Commands all_commands();

}  // namespace gradrig::cli
