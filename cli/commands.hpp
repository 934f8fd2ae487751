#pragma once

#include "cli/terminal.hpp"
#include "report/outputs.hpp"

namespace gradrig::cli {

enum ExitStatus : std::uint8_t {
  kAllHeld = 0,
  kFailed = 1,
  kBadInput = 2,
  kMachineCannot = 3,
  kInterrupted = 130,
};

inline ExitStatus status_of(bool failed) { return failed ? kFailed : kAllHeld; }

using Paths = std::vector<std::optional<std::string>>;

/// `others`, and the target's own files.
Paths inputs_of(const Target& target, Paths others);

/// One command: its settings, and the call of the API that they are for.
class Command {
 public:
  /// The one word that is no flag.
  struct Operand {
    std::string name;
    std::string help;
    std::optional<std::string>& value;
    bool required = true;
  };

  /// For a command that builds and runs one. Its arguments follow `--`.
  struct Program {
    std::vector<std::string>& files;
    std::vector<std::string>& arguments;
  };

  Command(std::string name, std::string summary, std::string example)
      : name(std::move(name)), summary(std::move(summary)), example(std::move(example)) {}
  virtual ~Command() = default;

  virtual ExitStatus run() = 0;

  std::string name;
  std::string summary;
  std::string example;
  std::optional<Operand> operand;
  std::optional<Program> program;
  api::Settings settings;
  /// Set once this process is one rank of an MPI job.
  Communicator* peers = nullptr;

 protected:
  /// Prints the result, and writes the files that were asked for.
  template <typename Result>
  void deliver(const Result& result) {
    outputs.style.colours = stdout_has_colours();
    print_result(outputs.render(result));
    outputs.write_files(result);
  }
  void add_strict_setting();
  [[nodiscard]] ExitStatus status_for(Verdict verdict) const;
  ExitStatus conclude(const api::CheckResult& result);
  ExitStatus replay(const std::string& file, const SavedFailure& saved);

  Target target;
  report::Outputs outputs;
};

using Commands = std::vector<std::unique_ptr<Command>>;

Commands program_commands();

/// api::check, with a progress bar and with Ctrl-C caught.
api::CheckResult search(const Target& target, const CheckOptions& options,
                        const api::Settings& settings, report::Outputs& outputs);

}  // namespace gradrig::cli
