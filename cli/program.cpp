#include "cli/program.hpp"

#include <cstdio>
#include <gradrig/error.hpp>

#include "cli/command_line.hpp"

namespace gradrig::cli {

ExitStatus run_program(std::span<const char* const> words, const std::string& program,
                       const Commands& commands) {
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
    command = parse_command_line(words, program, commands);
    if (command == nullptr) {
      print_result("");  // Help is flushed, and a full disk is reported.
      return kAllHeld;
    }
    reserve_stdout();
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
  } catch (const std::exception& error) {
    return fail(error.what(), kFailed);
  }
}

}  // namespace gradrig::cli
