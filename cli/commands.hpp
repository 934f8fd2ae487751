#pragma once

#include "cli/command.hpp"

namespace gradrig::cli {

using Commands = std::vector<std::unique_ptr<Command>>;

/// In the order of the help.
Commands all_commands();

}  // namespace gradrig::cli
