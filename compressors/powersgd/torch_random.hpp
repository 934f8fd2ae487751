#pragma once

#include <gradrig/state.hpp>
#include <optional>
#include <random>

// The random numbers behind PyTorch's PowerSGD, so that one seed gives one Q in both programs.

namespace gradrig {

/// `torch.manual_seed(seed)`, then `torch.randn` on the CPU.
class TorchNormals {
 public:
  explicit TorchNormals(std::uint32_t seed) : engine_(seed) {}

  /// The values depend on how draws are split into calls, as they do in PyTorch.
  Tensor randn(DType dtype, std::int64_t size);

 private:
  double uniform(bool wide);
  double single();
  void fill_block(std::span<double> block, bool wide);

  std::mt19937 engine_;
  std::optional<double> spare_;
};

/// `numpy.random.RandomState(seed).randint(10**9)`, call after call. Its position is a counter in
/// the state, so a loaded hook goes on where the saved one stopped.
class TorchSeeds {
 public:
  TorchSeeds(std::uint32_t seed, State& state) : seed_(seed), state_(state) {}

  std::uint32_t next();

 private:
  std::uint32_t seed_;
  State& state_;
};

}  // namespace gradrig
