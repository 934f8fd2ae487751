#include "api/sanitize.hpp"

#include <fmt/format.h>
#include <sys/wait.h>

#include <algorithm>
#include <cstdlib>
#include <thread>

#include "datasets/files.hpp"
#include "emulator/sanitize/log.hpp"
#include "emulator/sanitize/process.hpp"
#include "sim/base/parallel.hpp"
#include "sim/base/text.hpp"
#include "sim/subject/installation.hpp"

namespace gradrig::api {
namespace {

using sanitize::Words;

class ScratchFolder {
 public:
  ScratchFolder() {
    std::string name = std::filesystem::temp_directory_path() / "gradrig-XXXXXX";
    if (mkdtemp(name.data()) == nullptr) {
      throw MachineError("cannot make a folder for the build, " + quote(name));
    }
    path_ = name;
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  [[nodiscard]] std::string file(const std::string& name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

/// A path that the compiler cannot mistake for a flag, and that is not looked up on the PATH.
std::string as_path(const std::string& file) { return std::filesystem::path(".") / file; }

bool is_program(const std::string& file) {
  return at_place(quote(file), [&] { return read_file(file).text().starts_with("\177ELF"); });
}

/// Checks g++ first, or an old compiler's errors would be blamed on the user's source.
void require_compiler() {
  constexpr std::string_view kNeed = "sanitize compiles CUDA source with g++ 11 or later";
  // The emulator needs this parameter, which is new in g++ 11.
  const Words probe{"g++", "--param=tsan-distinguish-volatile=1", "-E", "-x", "c++", "/dev/null"};
  int status = 0;
  try {
    status = sanitize::run_process(probe, {}, true);
  } catch (const MachineError&) {
    throw MachineError(fmt::format("{}, and there is no g++ on the PATH; install it", kNeed));
  }
  if (status != 0) {
    throw MachineError(fmt::format("{}, and the g++ on the PATH is older or broken", kNeed));
  }
}

std::string build_program(const SanitizeOptions& options, const ScratchFolder& scratch) {
  const std::string libraries = installation_root() / "lib/gradrig";
  if (!std::filesystem::exists(libraries + "/compile-cuda")) {
    throw MachineError("this installation has no emulator; install or build gradrig again");
  }
  require_compiler();
  Words compile{
      libraries + "/compile-cuda", "g++", "-std=gnu++20",
      "-DGRADRIG_WHOLE_PROGRAM",   "-I",  installation_root() / "include/gradrig/emulator"};
  for (const auto& [flag, values] :
       {std::pair("-I", options.include_folders), {"-D", options.definitions}}) {
    for (const std::string& value : values) {
      compile.insert(compile.end(), {flag, value});
    }
  }
  const auto object = [&](std::size_t i) { return scratch.file(fmt::format("{}.o", i)); };
  parallel_for(static_cast<int>(std::thread::hardware_concurrency()), std::ssize(options.files),
               [&](std::int64_t i) {
                 Words command = compile;
                 command.insert(command.end(), {"-o", object(i), "-c", as_path(options.files[i])});
                 if (sanitize::run_process(command) != 0) {
                   throw InputError(fmt::format(
                       "{} cannot be built for the emulator. If nvcc builds it, the line above "
                       "uses something that is not supported; docs/reference/emulator.md has a "
                       "list",
                       quote(options.files[i])));
                 }
               });
  std::string program = scratch.file("program");
  Words link{"g++", "-pthread", "-o", program};
  for (std::size_t i = 0; i < options.files.size(); ++i) {
    link.push_back(object(i));
  }
  link.insert(link.end(),
              {"-L", libraries, "-Xlinker", "-rpath", "-Xlinker", libraries, "-lgradrig_emulator"});
  if (sanitize::run_process(link) != 0) {
    throw InputError(
        "the program cannot be linked; give all of its sources, with one that has a main");
  }
  return program;
}

}  // namespace

std::int64_t SanitizeResult::failures() const {
  return std::ranges::count(findings, false, &KernelFinding::is_warning);
}

Verdict SanitizeResult::verdict() const {
  const std::int64_t unsupported =
      std::ranges::count(findings, "unsupported", &KernelFinding::kind);
  if (unsupported > 0 && unsupported == failures()) {
    return Verdict::unsupported;
  }
  if (failures() > 0 || exit_status != 0) {
    return Verdict::fail;
  }
  return kernels > 0 ? Verdict::pass : Verdict::inconclusive;
}

SanitizeResult run_sanitized(const SanitizeOptions& options) {
  const auto programs = std::ranges::count_if(options.files, is_program);
  if (programs > 0 && options.files.size() > 1) {
    throw InputError(
        "give either sources or one program; the emulator cannot use objects or libraries that "
        "hold GPU code");
  }
  const ScratchFolder scratch;
  Words command{programs > 0 ? as_path(options.files.front()) : build_program(options, scratch)};
  command.insert(command.end(), options.arguments.begin(), options.arguments.end());

  const std::string log_file = scratch.file("log");
  Words variables{
      fmt::format("{}={}", sanitize::kLogVariable, log_file),
      fmt::format("{}={}", sanitize::kDevicesVariable, options.gpus.value_or(sanitize::kDevices))};
  const int status = sanitize::run_process(command, variables);
  const sanitize::Log log = sanitize::read_log(log_file);
  SanitizeResult result{log.findings, {}, {}, {}};
  (WIFEXITED(status) ? result.exit_status : result.signal) =
      WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status);
  if (log.summary) {
    result.kernels = log.summary->kernels;
  }
  // A lock orders its holders by who came first, which can hide a race. So rerun in reverse order.
  if (log.summary && log.summary->orders_by_fences &&
      std::ranges::count(result.findings, "race", &KernelFinding::kind) == 0) {
    variables.push_back(fmt::format("{}=1", sanitize::kReversedVariable));
    sanitize::run_process(command, variables, true);
    for (const KernelFinding& finding : sanitize::read_log(log_file).findings) {
      if (std::ranges::none_of(result.findings, [&](const KernelFinding& known) {
            return known.repeats(finding);
          })) {
        result.findings.push_back(finding);
      }
    }
  }
  return result;
}

}  // namespace gradrig::api
