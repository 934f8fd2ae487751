// The commands that the program shares with `python -m gradrig`.
#pragma once

#include "cli/commands.hpp"

namespace gradrig::cli {

/// A command that runs hooks by their names.
class HookCommand : public Command {
 public:
  using Command::Command;

 protected:
  /// Python gives it the subject that its hook names.
  virtual void find_subject(Target& /*of_hook*/, ScenarioOptions& /*scenario*/) {}
  /// The files that the hooks come from.
  Paths sources;
};

class RunOnce : public HookCommand {
 public:
  RunOnce();
  ExitStatus run() override;

 private:
  void join_job();

  api::RunCommandOptions options_;
};

class Train : public HookCommand {
 public:
  Train();
  ExitStatus run() override;

 private:
  std::vector<std::string> hooks_;
  api::TrainOptions options_;
};

class Sanitize final : public Command {
 public:
  /// With no `runner`, it takes only CUDA programs.
  explicit Sanitize(api::JobRunner runner);
  ExitStatus run() override;

 private:
  ExitStatus run_job();

  api::JobRunner runner_;
  api::SanitizeOptions options_;
  api::JobOptions job_;
};

}  // namespace gradrig::cli
