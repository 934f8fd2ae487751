#include "emulator/machine.hpp"

#include <atomic>
#include <cstdio>
#include <cstdlib>

#include "emulator/detector/findings.hpp"
#include "emulator/detector/modules.hpp"
#include "emulator/program.hpp"
#include "emulator/variables.hpp"

namespace gradrig::emulator {
namespace {

/// Over all runs and threads. A rehearsal of check-gpu holds each of its checks to a limit.
struct ProcessWaits {
  ~ProcessWaits() {
    // NOLINTNEXTLINE(concurrency-mt-unsafe): it never changes
    if (std::getenv("GRADRIG_COUNT_WAITS") != nullptr) {
      std::fputs(fmt::format("device waits: {}\n", count.load()).c_str(), stderr);
    }
  }

  std::atomic<std::int64_t> count = 0;
};

}  // namespace

void count_wait() {
  static ProcessWaits waits;
  ++waits.count;
  ++machine().costs.synchronizations;
}

bool attempt(const std::function<void()>& body) {
  try {
    if (!machine().faulted) {
      body();
    }
  } catch (const Misuse& misuse) {
    if (!machine().faulted) {
      machine().message = misuse.what();
    }
    return false;
  }
  return !machine().faulted;
}

bool attempt_call(const std::function<void()>& body, const void* call_site) {
  // One API function may call another, and has then said where it was called itself.
  machine().call_site = is_in_emulator(call_site) ? machine().call_site : call_site;
  require_programs_thread();
  const bool succeeded = attempt(body);
  if (!succeeded) {
    report_invalid_call(machine().call_site);
  }
  return succeeded;
}

cudaError_t failure(cudaError_t error) {
  return machine().last_error = machine().faulted ? cudaErrorLaunchFailure : error;
}

cudaError_t api(const std::function<void()>& body, const void* call_site) {
  return attempt_call(body, call_site) ? cudaSuccess : failure(cudaErrorInvalidValue);
}

cudaError_t releasing_api(const std::function<void()>& body, const void* call_site) {
  try {
    body();
  } catch (const Misuse& misuse) {
    return api([&] { throw Misuse(misuse); }, call_site);
  }
  return api([] {}, call_site);
}

void require_no_open_group(std::string_view call) {
  require(machine().open_nccl_groups == 0,
          "{} inside an NCCL group can deadlock a half-launched collective", call);
}

void begin_run(std::uint64_t seed, Communicator* peers) {
  if (machine().faulted) {
    reset_variables();
  }
  machine() = {.device_count = machine().device_count, .seed = seed, .peers = peers, .message = {}};
  take_findings();
}

Costs costs() { return machine().costs; }

void set_device_count(int count) { machine().device_count = count; }

void confine_kernels(std::vector<Slice> slices) { machine().slices = std::move(slices); }

}  // namespace gradrig::emulator
