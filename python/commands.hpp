// The commands of `python -m gradrig`.
#pragma once

#include "cli/commands.hpp"
#include "python/python_host.hpp"

namespace gradrig::python {

inline constexpr const char* kProgram = "python -m gradrig";

/// gradrig.check() uses its settings and search() too.
class Check final : public cli::Command {
 public:
  explicit Check(const PythonHost& host);

  api::CheckResult search();
  cli::ExitStatus run() override { return conclude(search()); }

  using Command::outputs;
  std::optional<std::string> hook;

 private:
  const PythonHost& host_;
  std::string kind_ = "hook";
  std::optional<std::string> device_;
  std::vector<std::string> expect_;
  std::vector<std::string> properties_;
  CheckOptions options_;
};

/// The host must outlive them.
cli::Commands commands(const PythonHost& host);

}  // namespace gradrig::python
