// How a program on the emulator tells `gradrig sanitize` what it found.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

#include "sim/base/kernel_finding.hpp"

namespace gradrig::sanitize {

/// The file to which the program appends.
inline constexpr const char* kLogVariable = "GRADRIG_SANITIZE_LOG";
/// If it is set, threads run in the opposite order.
inline constexpr const char* kReversedVariable = "GRADRIG_SANITIZE_REVERSED";
/// How many GPUs the program sees, and how many by default.
inline constexpr const char* kDevicesVariable = "GRADRIG_SANITIZE_GPUS";
inline constexpr int kDevices = 8;

/// Written as the program exits.
struct Summary {
  std::uint64_t kernels = 0;
  bool orders_by_fences = false;
};

struct Log {
  std::vector<KernelFinding> findings;
  std::optional<Summary> summary;
};

void append_to_log(const std::filesystem::path& file, const KernelFinding& finding);
void append_to_log(const std::filesystem::path& file, const Summary& summary);
Log read_log(const std::filesystem::path& file);

}  // namespace gradrig::sanitize
