#pragma once

#include <algorithm>
#include <gradrig/codec.hpp>
#include <gradrig/eigen.hpp>
#include <gradrig/wire.hpp>

namespace gradrig::reference {

/// A message of `scale_bytes` for each block, and then a code for each value.
struct Blocks {
  std::int64_t length;
  std::int64_t scale_bytes;
  int bits;

  [[nodiscard]] std::uint8_t* codes(const Chunk& chunk, const Tensor& message) const {
    return bytes_of(message) + (scale_bytes * divide_up(chunk.size, length));
  }

  /// `begin(block, scalars)` writes a block's scalars, and `code(scalars, value, index)` gives a
  /// code.
  template <typename Begin, typename Code>
  void encode(const Chunk& chunk, const Tensor& values, const Tensor& message, Begin begin,
              Code code) const {
    CodeWriter writer(codes(chunk, message), bits);
    std::uint8_t* scalars = bytes_of(message);
    for (std::int64_t first = 0; first < chunk.size; first += length) {
      const auto block = floats_of(values.slice(first, std::min(length, chunk.size - first)));
      begin(block, scalars);
      for (std::int64_t i = 0; i < block.size(); ++i) {
        writer.put(static_cast<std::int32_t>(code(scalars, block[i], first + i)));
      }
      scalars += scale_bytes;
    }
  }

  /// `value(scalars, code)` gives what a code stands for.
  template <typename Value>
  void decode(const Chunk& chunk, const Tensor& message, float sign, const Tensor& sum,
              Value value) const {
    const std::uint8_t* packed = codes(chunk, message);
    const std::uint8_t* scalars = bytes_of(message);
    auto total = floats_of(sum);
    for (std::int64_t first = 0; first < chunk.size; first += length) {
      for (std::int64_t i = first, end = std::min(first + length, chunk.size); i < end; ++i) {
        total[i] += sign * value(scalars, code_at(packed, i, bits));
      }
      scalars += scale_bytes;
    }
  }
};

using Scalars = const std::uint8_t*;

/// The value of a code in two's complement.
inline float signed_value(std::uint32_t code, int bits) {
  const int half = 1 << (bits - 1);
  return static_cast<float>((static_cast<int>(code) ^ half) - half);
}

}  // namespace gradrig::reference
