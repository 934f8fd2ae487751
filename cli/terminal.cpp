#include "cli/terminal.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

namespace gradrig::cli {
namespace {

std::FILE* results = stdout;

}  // namespace

void reserve_stdout() {
  std::fflush(stdout);
  std::FILE* copy = fdopen(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1), "w");
  if (copy == nullptr) {
    throw MachineError("cannot write the output");
  }
  results = copy;
  dup2(STDERR_FILENO, STDOUT_FILENO);
}

bool stdout_has_colours() {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): the environment is settled by now
  return isatty(fileno(results)) != 0 && std::getenv("NO_COLOR") == nullptr;
}

void print_result(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), results) != text.size() ||
      std::fflush(results) != 0) {
    throw MachineError("cannot write the output");
  }
}

void TerminalObserver::note(const std::string& line) {
  std::fprintf(stderr, "%s%s\n", isatty(STDERR_FILENO) != 0 ? "\r\033[K" : "", line.c_str());
}

void TerminalObserver::advance() {
  if (bar_) {
    bar_->advance();
  }
}

}  // namespace gradrig::cli
