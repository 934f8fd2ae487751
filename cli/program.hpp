#pragma once

#include "cli/arguments.hpp"

namespace gradrig::cli {

/// Runs a command line. An error becomes one line on stderr, and its exit status.
ExitStatus run_program(int count, const char* const* words, PythonHost* python_host = nullptr);

}  // namespace gradrig::cli
