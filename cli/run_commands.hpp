// The commands that run something once, with no search.
#pragma once

#include "cli/hook_command.hpp"

namespace gradrig::cli {

class RunOnce final : public HookCommand {
 public:
  RunOnce();

 private:
  ExitStatus run_hook() override;
  void join_job();

  api::RunCommandOptions options_;
};

class Train final : public HookCommand {
 public:
  Train();

 private:
  ExitStatus run_hook() override;

  std::vector<std::string> hooks_;
  api::TrainOptions options_;
};

class Sanitize final : public Command {
 public:
  Sanitize();
  ExitStatus run() override;

 private:
  ExitStatus run_job();

  api::SanitizeOptions options_;
  api::JobOptions job_;
};

}  // namespace gradrig::cli
