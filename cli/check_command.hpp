#pragma once

#include "cli/hook_command.hpp"

namespace gradrig::cli {

class Check final : public HookCommand {
 public:
  Check();

  /// Used by Python's gradrig.check(), whose function may be in a notebook and have no FILE.py.
  api::CheckResult search(bool is_function);

  using Command::outputs;

 private:
  ExitStatus run_hook() override;

  std::vector<std::string> expect_;
  CheckOptions options_;
};

}  // namespace gradrig::cli
