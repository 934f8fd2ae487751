#include "emulator/machine.hpp"

#include <atomic>
#include <cstdio>
#include <cstdlib>

#include "emulator/detector/findings.hpp"
#include "emulator/detector/modules.hpp"
#include "emulator/execution/block.hpp"
#include "emulator/extension.hpp"
#include "emulator/variables.hpp"

namespace gradrig::emulator {
namespace {

/// Counts the waits of all runs and threads. A rehearsal of check-gpu limits them for each check.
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

thread_local constinit Caller caller;

int current_device() { return framework() == nullptr ? caller.device : framework()->device(); }

int device_count() {
  return framework() == nullptr ? machine().device_count : framework()->device_count();
}

void require_device(int device) {
  require(device >= 0 && device < device_count(), "there is no device {}", device);
}

void require_finished(bool finished) {
  count_wait();
  require(finished, "the wait would never end: a collective has stalled");
}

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
  // When one API function calls another, keep the outer call's site.
  caller.call_site = is_in_emulator(call_site) ? caller.call_site : call_site;
  if (running.thread != nullptr) {
    end_unsupported("a call of the CUDA runtime from a kernel", caller.call_site);
  }
  const MachineLock lock;
  const bool succeeded = attempt([&] {
    require(history().running() == nullptr, "a host function may not call CUDA");
    body();
  });
  if (!succeeded) {
    report_invalid_call(caller.call_site);
  }
  if (framework() == nullptr || history().running() != nullptr) {
    return succeeded;
  }
  // A kernel's fault is already a finding. Returning an error too would only raise an exception.
  const bool has_faulted = machine().faulted;
  finish_call_for_framework();
  return succeeded || has_faulted;
}

cudaError_t failure(cudaError_t error) {
  const MachineLock lock;
  return caller.last_error = machine().faulted ? cudaErrorLaunchFailure : error;
}

cudaError_t api(const std::function<void()>& body, const void* call_site) {
  return attempt_call(body, call_site) ? cudaSuccess : failure(cudaErrorInvalidValue);
}

cudaError_t releasing_api(const std::function<void()>& body, const void* call_site) {
  try {
    const MachineLock lock;
    history().running() == nullptr ? body() : void();
  } catch (const Misuse& misuse) {
    return api([&] { throw Misuse(misuse); }, call_site);
  }
  return api([] {}, call_site);
}

void require_no_open_group(std::string_view call) {
  require(!caller.has_grouped_calls,
          "{} inside an NCCL group can deadlock a half-launched collective", call);
}

void begin_run(std::uint64_t seed, Communicator* peers) {
  if (is_machine_shared()) {
    throw std::logic_error("the emulator cannot run gradrig's kernels beside a user's extension");
  }
  if (machine().faulted) {
    reset_variables();
  }
  caller = {};
  machine() = {.device_count = machine().device_count, .seed = seed, .peers = peers, .message = {}};
  take_findings();
}

void record_only_first_launches() { machine().launched.emplace(); }

bool has_skipped_repeats() { return machine().has_skipped_repeats; }

Costs costs() { return machine().costs; }

void set_device_count(int count) { machine().device_count = count; }

void confine_kernels(std::vector<Slice> slices) { machine().slices = std::move(slices); }

}  // namespace gradrig::emulator
