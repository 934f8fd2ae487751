#pragma once

#include <cuda_runtime.h>
#include <fmt/format.h>

#include <stdexcept>
#include <string>

#include "gpu/emulator/controls.hpp"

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

/// This thread's emulated machine.
struct Machine {
  int device_count = 16'384;
  int device = 0;
  std::uint64_t seed = 0;
  Communicator* peers = nullptr;
  std::uint64_t kernels_run = 0;
  Costs costs{};
  int open_nccl_groups = 0;

  cudaError_t last_error = cudaSuccess;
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

Machine& machine();

/// Runs the body of an API call. Returns false, and keeps the cause, if it fails.
template <typename Body>
bool attempt(const Body& body) {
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

}  // namespace gradrig::emulator
