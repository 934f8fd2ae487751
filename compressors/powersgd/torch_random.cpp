#include "compressors/powersgd/torch_random.hpp"

#include <cmath>
#include <numbers>

namespace gradrig {
namespace {

constexpr std::int64_t kBlock = 16;

/// The Box-Muller transform.
std::pair<double, double> normal_pair(double for_radius, double for_angle) {
  const double radius = std::sqrt(-2 * std::log1p(-for_radius));
  const double angle = 2 * std::numbers::pi * for_angle;
  return {radius * std::cos(angle), radius * std::sin(angle)};
}

/// Caches outputs, since every rank asks for the same ones and seeding costs more than a small
/// step.
std::uint32_t twister_output(std::uint32_t seed, std::int64_t position) {
  struct Outputs {
    std::uint32_t seed = 0;
    std::mt19937 engine{seed};
    std::vector<std::uint32_t> so_far{};
  };
  thread_local Outputs outputs;
  if (outputs.seed != seed) {
    outputs = {seed};
  }
  while (std::ssize(outputs.so_far) <= position) {
    outputs.so_far.push_back(outputs.engine());
  }
  return outputs.so_far[position];
}

}  // namespace

double TorchNormals::uniform(bool wide) {
  const std::uint64_t first = engine_();
  if (!wide) {
    return static_cast<double>(first % (1U << 24U)) * 0x1p-24;
  }
  const std::uint64_t both = (first << 32U) | engine_();
  return static_cast<double>(both % (std::uint64_t{1} << 53U)) * 0x1p-53;
}

double TorchNormals::single() {
  if (spare_) {
    const double value = *spare_;
    spare_.reset();
    return value;
  }
  const double for_angle = uniform(true);
  const auto [cosine, sine] = normal_pair(uniform(true), for_angle);
  spare_ = sine;
  return cosine;
}

void TorchNormals::fill_block(std::span<double> block, bool wide) {
  for (double& value : block) {
    value = uniform(wide);
  }
  for (std::int64_t i = 0; i < kBlock / 2; ++i) {
    std::tie(block[i], block[i + (kBlock / 2)]) = normal_pair(block[i], block[i + (kBlock / 2)]);
  }
}

Tensor TorchNormals::randn(DType dtype, std::int64_t size) {
  std::vector<double> values(size);
  if (size < kBlock) {
    for (double& value : values) {
      value = single();
    }
    return Tensor::of(dtype, values);
  }
  const bool wide = dtype == DType::float64;
  const std::int64_t tail = size % kBlock;
  for (std::int64_t start = 0; start < size - tail; start += kBlock) {
    fill_block(std::span(values).subspan(start, kBlock), wide);
  }
  if (tail != 0) {
    // float32 and float64 first fill the whole tensor with uniforms, the tail included.
    if (traits(dtype).bytes > 2) {
      engine_.discard(tail * (wide ? 2 : 1));
    }
    fill_block(std::span(values).last(kBlock), wide);
  }
  return Tensor::of(dtype, values);
}

std::uint32_t TorchSeeds::next() {
  std::int64_t& position = state_.counter("seed_draws");
  while (true) {
    const std::uint32_t candidate = twister_output(seed_, position++) % (1U << 30U);
    if (candidate < 1'000'000'000) {
      return candidate;
    }
  }
}

}  // namespace gradrig
