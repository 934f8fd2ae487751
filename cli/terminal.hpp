// Results go to stdout, and all else to stderr.
#pragma once

#include "api/api.hpp"
#include "cli/progress.hpp"

namespace gradrig::cli {

/// From now on only results reach stdout. Output of libraries and plugins, such as NCCL's log, goes
/// to stderr until the process ends.
void reserve_stdout();
bool stdout_has_colours();
/// Throws MachineError if stdout cannot be written.
void print_result(std::string_view text);

/// Shows notes and a progress bar on stderr.
class TerminalObserver final : public api::Observer {
 public:
  explicit TerminalObserver(bool draws) { draws_residuals = draws; }

  void note(const std::string& line) override;
  void start(const std::string& unit, std::int64_t total) override { bar_.emplace(unit, total); }
  void advance() override;
  void finish() override { bar_.reset(); }

 private:
  std::optional<ProgressBar> bar_;
};

}  // namespace gradrig::cli
