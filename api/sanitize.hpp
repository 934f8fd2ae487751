// Runs an ordinary CUDA program on the emulator.
#pragma once

#include "properties/finding.hpp"
#include "sim/base/kernel_finding.hpp"

namespace gradrig::api {

struct SanitizeOptions {
  /// Sources, or one program that gradrig_add_sanitize_test has built.
  std::vector<std::string> files;
  std::vector<std::string> include_folders;
  std::vector<std::string> definitions;
  std::vector<std::string> arguments;
  std::optional<int> gpus{};
};

struct SanitizeResult {
  std::vector<KernelFinding> findings;
  std::optional<std::uint64_t> kernels;  ///< Empty if the program did not reach its exit.
  std::optional<int> exit_status;        ///< Empty if a signal ended it.
  std::optional<int> signal;

  [[nodiscard]] std::int64_t failures() const;
  [[nodiscard]] Verdict verdict() const;
};

/// The compiler and the program inherit this process's output. Throws InputError if the build
/// fails.
SanitizeResult run_sanitized(const SanitizeOptions& options);

}  // namespace gradrig::api
