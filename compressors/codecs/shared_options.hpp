// What both back ends' codecs read from their options.
#pragma once

#include <bit>
#include <gradrig/codec.hpp>

#include "compressors/codecs/fp8.hpp"

namespace gradrig {

/// DGC's density at `step`, during or after the warm-up.
Fraction dgc_density(const Options& options, std::int64_t step);

/// DGC's threshold is the `rank`-th largest magnitude among the `size` values at `first`, `first +
/// stride` and so on.
struct DgcSample {
  std::int64_t k;
  std::int64_t first;
  std::int64_t stride;
  std::int64_t size;
  std::int64_t rank;
};
DgcSample dgc_sample(const Options& options, const Chunk& chunk);
/// While fewer than 4k/5 values reach the threshold, it is multiplied by kDgcLowering, at most
/// kDgcLowerings times.
inline constexpr float kDgcLowering = 0.8F;
inline constexpr int kDgcLowerings = 10;

/// What random-k multiplies its `k` values by.
float randomk_gain(const Options& options, const Chunk& chunk, std::int64_t k);

inline int qsgd_bits(std::int64_t levels) {
  return static_cast<int>(std::bit_width(static_cast<std::uint64_t>(2 * levels)));
}

/// The number of values that share a scale, from the option `block`.
std::int64_t block_length(const Options& options, const Chunk& chunk);

/// One of block-quant's formats.
struct BlockCodes {
  explicit BlockCodes(const Options& options);

  bool fp8;
  bool e5m2;
  bool random;
  int bits;
  float largest;

  [[nodiscard]] const Fp8Format& fp8_format() const { return e5m2 ? kE5m2 : kE4m3; }
};
/// A block whose step would be smaller is sent as zeros.
inline constexpr float kSmallestStep = 0x1p-126F;
/// PyTorch's quantisers never use a smaller step.
inline constexpr float kSmallestAffineStep = 0x1p-23F;

/// The number of one-bit SGD's groups. Value i is in group i modulo this number.
std::int64_t onebit_groups(const Options& options, const Chunk& chunk);

}  // namespace gradrig
