#pragma once

#include "cli/command.hpp"

namespace gradrig::cli {

/// `replay`, or with `on_gloo`, `confirm`.
class Replay final : public Command {
 public:
  explicit Replay(bool on_gloo);
  ExitStatus run() override;

 private:
  void load_function(const std::string& function, const SavedFailure& saved);
  bool runs_on_the_cpu(const Interpreter& python, const SubjectRequest& request,
                       const SavedFailure& saved);

  bool on_gloo_;
  std::optional<std::string> file_;
};

}  // namespace gradrig::cli
