// compile-cuda COMPILER FLAGS... -o OBJECT -c SOURCE
//
// Compiles CUDA source for the emulator, with instrumentation. CMake uses it as a launcher. An
// OBJECT that ends in .gch is a precompiled header, whose text must need no rewriting.
#include <fmt/format.h>

#include <filesystem>
#include <fstream>
#include <future>
#include <gradrig/error.hpp>
#include <optional>
#include <span>
#include <sstream>

#include "emulator/compiler/passes.hpp"
#include "emulator/compiler/rewrite.hpp"
#include "emulator/sanitize/process.hpp"

namespace gradrig::compiler {
namespace {

using sanitize::Words;

struct Command {
  Words compiler;  ///< The compiler, and the flags that every step uses.
  Words dependency_flags;
  std::string source;
  std::string object;
  std::string architecture = "900";
};

Command parse(std::span<char*> words) {
  constexpr std::string_view kArchitecture = "-D__CUDA_ARCH__=";
  Command command;
  for (std::size_t i = 0; i < words.size(); ++i) {
    std::string word = words[i];
    const bool has_value = i + 1 < words.size();
    word += word == "-D" && has_value ? words[++i] : "";
    if ((word == "-c" || word == "-o") && has_value) {
      (word == "-c" ? command.source : command.object) = words[++i];
    } else if ((word == "-MT" || word == "-MF") && has_value) {
      command.dependency_flags.insert(command.dependency_flags.end(), {word, words[++i]});
    } else if (word.starts_with("-M")) {
      command.dependency_flags.push_back(word);
    } else if (word.starts_with(kArchitecture)) {
      command.architecture = word.substr(kArchitecture.size());
    } else if (!word.starts_with("-fsanitize") && !word.starts_with("-fno-sanitize") &&
               !word.starts_with("-flto")) {
      command.compiler.push_back(word);
    }
  }
  if (command.compiler.empty() || command.source.empty() || command.object.empty()) {
    throw InputError("write compile-cuda COMPILER FLAGS... -o OBJECT -c SOURCE");
  }
  return command;
}

Words operator+(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

/// The sanitizers' runtimes are not linked, since the emulator implements their callbacks.
Words instrumentation(const std::string& compiler) {
  // More optimisation would merge the accesses of different lines.
  const Words common{"-O1",
                     "-g1",
                     "-w",
                     "-Wno-narrowing",
                     "-U_FORTIFY_SOURCE",
                     "-U__SANITIZE_THREAD__",
                     "-ffp-contract=off",
                     "-fno-math-errno",
                     "-fsanitize=thread,alignment,signed-integer-overflow,integer-divide-by-zero",
                     "-fsanitize=shift-exponent"};
  return common +
         (compiler.find("clang") == std::string::npos
              ? Words{"-fsanitize=bounds-strict,float-cast-overflow", "-fpch-preprocess",
                      "--param=tsan-instrument-func-entry-exit=0",
                      "--param=tsan-distinguish-volatile=1"}
              : Words{"-fsanitize=array-bounds", "-fno-sanitize-thread-func-entry-exit",
                      "-fno-strict-float-cast-overflow", "-mllvm", "-tsan-distinguish-volatile",
                      "-mllvm", "-tsan-instrument-read-before-write"});
}

std::optional<std::string> preprocess(const Words& compiler, const std::string& source,
                                      const std::string& file, bool is_quiet) {
  const int status = sanitize::run_process(
      compiler + Words{"-include", "builtins/instrumented.h", "-include", "builtins/device_pass.h",
                       "-E", "-o", file, "-x", "c++", source},
      {}, is_quiet);
  std::string text = (std::stringstream() << std::ifstream(file).rdbuf()).str();
  std::filesystem::remove(file);
  return status == 0 ? std::optional(std::move(text)) : std::nullopt;
}

bool compile(const Command& command) {
  const Words compiler = command.compiler + instrumentation(command.compiler.front());
  if (command.object.ends_with(".gch")) {
    return sanitize::run_process(
               compiler + Words{"-o", command.object, "-x", "c++-header", command.source}) == 0;
  }
  const std::string text = command.object + ".ii";
  const auto for_host = [&](bool is_quiet) {
    return preprocess(compiler, command.source, command.object + ".host.ii", is_quiet);
  };
  std::future pending = std::async(std::launch::async, for_host, true);
  const std::optional<std::string> of_device = preprocess(
      compiler + command.dependency_flags + Words{"-DGRADRIG_CUDA_ARCH=" + command.architecture},
      command.source, text, false);
  const std::optional<std::string> of_host = pending.get();
  if (!of_device || !of_host) {
    of_device ? void(for_host(false)) : void();  // Print an error that both passes share only once.
    return false;
  }
  if (!(std::ofstream(text) << rewrite(merge_passes(*of_host, *of_device)) << std::flush)) {
    throw MachineError("cannot write " + text);
  }
  const int status = sanitize::run_process(
      compiler + Words{"-c", "-o", command.object, "-x", "c++-cpp-output", text});
  std::filesystem::remove(text);
  return status == 0;
}

}  // namespace
}  // namespace gradrig::compiler

int main(int count, char** words) {
  try {
    return compile(gradrig::compiler::parse(std::span(words, count).subspan(1))) ? 0 : 1;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "gradrig: %s\n", error.what());
    return 1;
  }
}
