#include "cli/program.hpp"

int main(int count, char** words) {
  return gradrig::cli::run_program({words, static_cast<std::size_t>(count)}, nullptr);
}
