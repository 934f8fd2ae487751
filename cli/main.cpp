#include "cli/program.hpp"
#include "cli/signals.hpp"

int main(int count, char** words) {
  gradrig::cli::clean_up_on_signals();
  return gradrig::cli::run_program({words, static_cast<std::size_t>(count)}, "gradrig",
                                   gradrig::cli::program_commands());
}
