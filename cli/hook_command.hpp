#pragma once

#include "cli/command.hpp"

namespace gradrig::cli {

/// A command for a built-in's name or FILE.py:FUNCTION, given as its operand or as --hook.
class HookCommand : public Command {
 public:
  ExitStatus run() final;

 protected:
  /// If `hooks` is given, --hook may be repeated, and its values are stored there.
  HookCommand(std::string name, std::string summary, std::vector<std::string> examples,
              std::vector<std::string>* hooks = nullptr);

  virtual ExitStatus run_hook() = 0;

  /// Starts the group of flags that only a function takes.
  void add_function_settings();
  /// Throws InputError if one of those flags was given, and no hook is a function.
  void require_use_for_function_flags(const std::vector<std::string>& hooks) const;
  /// Loads the function as `request` says, with the kind and the device of the flags. The device
  /// decides the scenario's schedule.
  [[nodiscard]] std::shared_ptr<const Subject> load_function(SubjectRequest request,
                                                             ScenarioOptions& scenario) const;

  [[nodiscard]] std::string hook() const { return target.hook.value_or(""); }

 private:
  std::optional<std::string> operand_;
  std::string kind_ = "hook";
  std::optional<std::string> device_;
};

}  // namespace gradrig::cli
