#include "cli/program.hpp"

#include <cstdio>
#include <gradrig/error.hpp>
#include <system_error>

#include "cli/command_line.hpp"
#include "cli/signals.hpp"
#include "report/junit.hpp"

namespace gradrig::cli {
namespace {

/// Scans the words directly, since a mistake in any of them may stop the parser.
void fail_earlier_junit(std::span<const char* const> words) {
  constexpr std::string_view kJoined = "--junit=";
  for (std::size_t i = 1; i < words.size() && words[i] != std::string_view("--"); ++i) {
    if (const std::string_view word = words[i]; word.starts_with(kJoined)) {
      report::fail_earlier_junit(word.substr(kJoined.size()));
    } else if (word == "--junit" && i + 1 < words.size()) {
      report::fail_earlier_junit(words[i + 1]);
    }
  }
}

}  // namespace

int run_program(std::span<const char* const> words, const Interpreter* interpreter) {
  clean_up_on_signals();
  const Commands commands = all_commands();
  Command* command = nullptr;
  const auto fail = [&](const char* message, ExitStatus status) {
    if (command != nullptr && command->peers != nullptr) {
      std::fprintf(stderr, "gradrig: rank %d: %s\n", command->peers->rank(), message);
      command->peers->abort(status);  // The others may be waiting for this one.
    }
    std::fprintf(stderr, "gradrig: %s\n", message);
    return status;
  };
  try {
    fail_earlier_junit(words);
    command = parse_command_line(words, commands);
    if (command == nullptr) {
      print_result("");  // Flush the help, and report a full disk.
      return kAllHeld;
    }
    reserve_stdout();
    command->interpreter = interpreter;
    const ExitStatus status = command->run();
    if (command->peers != nullptr) {
      command->peers->finish();
    }
    return status;
  } catch (const InputError& error) {
    return fail(error.what(), kBadInput);
  } catch (const MachineError& error) {
    return fail(error.what(), kMachineCannot);
  } catch (const std::bad_alloc&) {
    return fail("out of memory; use fewer ranks or a smaller model", kMachineCannot);
  } catch (const std::system_error& error) {
    return error.code() == std::errc::resource_unavailable_try_again
               ? fail("this machine allows no more threads; use fewer --threads", kMachineCannot)
               : fail(error.what(), kFailed);
  } catch (const std::exception& error) {
    return fail(error.what(), kFailed);
  }
}

}  // namespace gradrig::cli
