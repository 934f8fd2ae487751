#pragma once

#include <span>

namespace gradrig::cli {

class Interpreter;

/// Runs a command line, once in a process, and returns its exit status. An error becomes one line
/// on stderr. With no interpreter, Python code is refused.
int run_program(std::span<const char* const> words, const Interpreter* interpreter);

}  // namespace gradrig::cli
