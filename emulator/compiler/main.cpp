// compile-cuda COMPILER FLAGS... -o OBJECT -c SOURCE
//
// Compiles CUDA source for the emulator, with instrumentation. CMake uses it as a launcher.
#include <fmt/format.h>

#include <filesystem>
#include <fstream>
#include <gradrig/error.hpp>
#include <span>
#include <sstream>

#include "emulator/compiler/rewrite.hpp"
#include "emulator/sanitize/process.hpp"

namespace gradrig::compiler {
namespace {

using sanitize::Words;

struct Command {
  Words compiler;  ///< With the flags for both steps.
  Words dependency_flags;
  std::string source;
  std::string object;
};

Command parse(std::span<char*> words) {
  Command command;
  for (std::size_t i = 0; i < words.size(); ++i) {
    const std::string word = words[i];
    const bool has_value = i + 1 < words.size();
    if ((word == "-c" || word == "-o") && has_value) {
      (word == "-c" ? command.source : command.object) = words[++i];
    } else if ((word == "-MT" || word == "-MF") && has_value) {
      command.dependency_flags.insert(command.dependency_flags.end(), {word, words[++i]});
    } else if (word.starts_with("-M")) {
      command.dependency_flags.push_back(word);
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

/// Neither sanitizer's library is linked: the emulator takes their calls.
Words instrumentation(const std::string& compiler) {
  const Words common{"-g1",
                     "-fsanitize=thread,alignment,signed-integer-overflow,integer-divide-by-zero",
                     "-Wno-narrowing"};
  return common +
         (compiler.find("clang") == std::string::npos
              ? Words{"-fsanitize=bounds-strict", "--param=tsan-instrument-func-entry-exit=0",
                      "--param=tsan-distinguish-volatile=1"}
              : Words{"-fsanitize=array-bounds", "-fno-sanitize-thread-func-entry-exit", "-mllvm",
                      "-tsan-distinguish-volatile", "-mllvm",
                      "-tsan-instrument-read-before-write"});
}

bool compile(const Command& command) {
  // More optimisation would merge the accesses of different lines.
  const Words compiler = command.compiler + Words{"-O1", "-w", "-U_FORTIFY_SOURCE",
                                                  "-ffp-contract=off", "-fno-math-errno"};
  const std::string text = command.object + ".ii";
  if (sanitize::run_process(compiler + command.dependency_flags +
                            Words{"-include", "builtins/instrumented.h", "-E", "-o", text, "-x",
                                  "c++", command.source}) != 0) {
    return false;
  }
  const std::string preprocessed = (std::stringstream() << std::ifstream(text).rdbuf()).str();
  if (!(std::ofstream(text) << rewrite(preprocessed) << std::flush)) {
    throw MachineError("cannot write " + text);
  }
  const int status =
      sanitize::run_process(compiler + instrumentation(compiler.front()) +
                            Words{"-c", "-o", command.object, "-x", "c++-cpp-output", text});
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
