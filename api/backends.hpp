#pragma once

#include <array>

#include "sim/subject/backend.hpp"

namespace gradrig::api {

struct BackendInfo {
  std::string_view name;
  std::string_view summary;
};

inline constexpr auto kBackends = std::to_array<BackendInfo>({
    {"reference", "Eigen, on the CPU"},
    {"cuda", "CUDA, cuBLAS and NCCL, on NVIDIA GPUs"},
    {"cuda-emulated", "The CUDA sources, run on the CPU by a strict emulator"},
});

/// Throws InputError for an unknown name, and MachineError for a back end
/// that cannot run here.
const Backend& open_backend(std::string_view name);

/// Empty if it can run here.
std::string why_unavailable(std::string_view name);

}  // namespace gradrig::api
