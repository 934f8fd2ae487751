#include "cli/program.hpp"

#include <fmt/format.h>

#include <cstdio>
#include <cstdlib>
#include <gradrig/error.hpp>

#include "cli/embedding.hpp"
#include "cli/plugins.hpp"
#include "cli/setup.hpp"
#include "cli/terminal.hpp"
#include "sim/subject/installation.hpp"

namespace gradrig::cli {

namespace {

/// Makes this process one rank of an MPI job.
void become_rank(Arguments& arguments, Communicator& peers) {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): no thread of ours has started
  if (const char* size = std::getenv("PMI_SIZE");
      size != nullptr && parse_integer(size) > peers.size()) {
    throw InputError(
        "this mpirun is not of the MPI that gradrig was built with, so each process would run "
        "alone; try mpirun.openmpi");
  }
  if (arguments.ranks.value_or(peers.size()) != peers.size()) {
    throw InputError(fmt::format(
        "--ranks is {}, but the job has {} for its ranks; start it as `mpirun -n {} gradrig ...`",
        *arguments.ranks,
        peers.size() == 1 ? "1 process" : fmt::format("{} processes", peers.size()),
        *arguments.ranks));
  }
  if (arguments.schedule == "overlapped") {
    throw InputError("--transport mpi has only the ordered schedule; leave --schedule out");
  }
  // mpirun gives each process a terminal, wherever the output goes in the end.
  setenv("NO_COLOR", "1", 0);  // NOLINT(concurrency-mt-unsafe): no thread of ours has started
  arguments.ranks = peers.size();
  arguments.peers = &peers;
}

}  // namespace

ExitStatus run_program(int count, const char* const* words, PythonHost* python_host) {
  Communicator* peers = nullptr;
  const auto fail = [&](const char* message, ExitStatus status) {
    if (peers != nullptr) {
      std::fprintf(stderr, "gradrig: rank %d: %s\n", peers->rank(), message);
      peers->abort(status);  // The others may be waiting for this one.
    }
    std::fprintf(stderr, "gradrig: %s\n", message);
    if (python_host != nullptr) {
      python_host->error = message;
    }
    return status;
  };
  try {
    std::optional<Arguments> arguments = parse_arguments(count, words, python_host);
    ExitStatus status = kAllHeld;
    if (arguments) {
      if (captured_output() == nullptr) {
        reserve_stdout();
      }
      if (arguments->transport == "mpi" && arguments->command == run_command) {
        peers = &join_peers();
        become_rank(*arguments, *peers);
      }
      protect_inputs(*arguments);
      load_plugins(arguments->plugins);
      status = arguments->command(*arguments);
    }
    flush_results();
    if (peers != nullptr) {
      peers->finish();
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
