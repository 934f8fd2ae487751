#pragma once

#include "cli/interpreter.hpp"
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

/// Whether a hook's name is meant as FILE.py:FUNCTION. Any other name is that of a C++ hook.
bool names_function(const std::string& hook);

/// Throws InputError unless `device` is cuda or cpu.
void require_device(const std::string& device, const std::string& place);

/// One command: its settings, and the API call that they configure.
class Command {
 public:
  /// The command's positional argument.
  struct Operand {
    std::string name;
    std::string help;
    std::optional<std::string>& value;
    bool required = true;
  };

  /// The user's program, for a command that builds and runs one. Its arguments follow `--`.
  struct Program {
    std::vector<std::string>& files;
    std::vector<std::string>& arguments;
  };

  Command(std::string name, std::string summary, std::vector<std::string> examples)
      : name(std::move(name)), summary(std::move(summary)), examples(std::move(examples)) {}
  virtual ~Command() = default;

  virtual ExitStatus run() = 0;

  std::string name;
  std::string summary;
  std::vector<std::string> examples;  ///< The words after the command's name.
  std::optional<Operand> operand;
  std::optional<Program> program;
  api::Settings settings;
  /// Null in the C++ program.
  const Interpreter* interpreter = nullptr;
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

  /// Returns the interpreter, which handles Ctrl-C from now on. If there is none, throws an
  /// InputError that says what to install for `what`.
  [[nodiscard]] const Interpreter& python_for(const std::string& what) const;
  void add_property_setting();
  /// Loads the properties of --property into the target.
  void load_properties();
  /// The input files: `others`, the plugins, and the Python files of `hooks` and of the properties.
  [[nodiscard]] Paths inputs(std::vector<std::string> hooks, Paths others) const;

  Target target;
  std::vector<std::string> property_names;
  report::Outputs outputs;
};

}  // namespace gradrig::cli
