#pragma once

#include <cuda_runtime.h>
#include <fmt/format.h>

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <stdexcept>
#include <string>

#include "emulator/controls.hpp"
#include "emulator/state.hpp"

namespace gradrig::emulator {

/// A call that breaks one of CUDA's, cuBLAS's or NCCL's rules.
class Misuse : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

template <typename... Arguments>
void require(bool rule_holds, fmt::format_string<Arguments...> message, Arguments&&... arguments) {
  if (!rule_holds) {
    throw Misuse(fmt::format(message, std::forward<Arguments>(arguments)...));
  }
}

/// What CUDA keeps for each host thread.
struct Caller {
  int device = 0;
  cudaError_t last_error = cudaSuccess;
  /// Where the program made its latest call.
  const void* call_site = nullptr;
  int open_nccl_groups = 0;
  bool has_grouped_calls = false;
};

extern thread_local constinit Caller caller;

struct Machine {
  int device_count = 16'384;
  std::uint64_t seed = 0;
  Communicator* peers = nullptr;
  std::uint64_t kernels_run = 0;
  std::uint64_t nccl_kernels_run = 0;
  /// Counts whatever could end a kernel's wait.
  std::uint64_t changes = 0;
  Costs costs{};
  bool reverses_order = false;  ///< Reverses the seeded order of blocks, warps and lanes.
  /// Pairs of a device and a peer whose memory its kernels may use.
  std::set<std::pair<int, int>> peer_access{};
  std::map<std::pair<const builtins::Kernel*, int>, std::size_t> allowed_shared_bytes{};
  std::vector<Slice> slices{};  ///< As set by confine_kernels().
  std::string bad_argument{};   ///< Describes an invalid argument of the next launch.
  /// Set by record_only_first_launches(): each kernel so far, with the sizes of its launch.
  std::optional<std::set<std::pair<const builtins::Kernel*, std::vector<std::size_t>>>> launched{};
  bool has_skipped_repeats = false;

  std::string message;
  /// Set by a failure of running work. As on hardware, every later call then fails.
  bool faulted = false;

  void fault(std::string cause) {
    if (!faulted) {
      faulted = true;
      message = std::move(cause);
    }
  }
};

inline Machine& machine() { return per_machine<Machine>(); }

int current_device();
int device_count();
void require_device(int device);

/// Counts a call that makes the host wait for the device.
void count_wait();
/// Counts a wait, and fails unless the work has `finished`.
void require_finished(bool finished);

/// Returns false, and keeps the cause, if `body` fails.
bool attempt(const std::function<void()>& body);

/// Runs the body of an API call that the program made at `call_site`.
bool attempt_call(const std::function<void()>& body, const void* call_site);

/// As a default argument, `call_site` is the address to which the API function itself returns.
cudaError_t api(const std::function<void()>& body,
                const void* call_site = __builtin_return_address(0));
/// For calls that release something, which must work on a faulted machine too.
cudaError_t releasing_api(const std::function<void()>& body,
                          const void* call_site = __builtin_return_address(0));
/// Keeps the error for cudaGetLastError.
cudaError_t failure(cudaError_t error);

void require_no_open_group(std::string_view call);

}  // namespace gradrig::emulator
