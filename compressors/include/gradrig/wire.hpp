// The byte order of messages: little-endian scalars, and codes packed from the lowest bit.
// Everything is constexpr, which lets kernels call it, and needs no alignment.
#pragma once

#include <bit>
#include <cstdint>
#include <gradrig/layout.hpp>
#include <gradrig/tensor.hpp>
#include <type_traits>

namespace gradrig {

inline constexpr std::int64_t kScalarBytes = 4;
inline constexpr std::int64_t kListEntryBytes = 2 * kScalarBytes;

inline std::uint8_t* bytes_of(const Tensor& message) {
  return static_cast<std::uint8_t*>(message.data());
}

/// Reads scalar number `index`, which is a float or a std::uint32_t.
template <typename T = float>
constexpr T scalar_at(const std::uint8_t* message, std::int64_t index) {
  const std::uint8_t* at = message + (kScalarBytes * index);
  if (std::endian::native == std::endian::little && !std::is_constant_evaluated()) {
    T value{};  // Copy all four bytes at once, or the emulator would check each one.
    __builtin_memcpy(&value, at, kScalarBytes);
    return value;
  }
  return std::bit_cast<T>(std::uint32_t{at[0]} | (std::uint32_t{at[1]} << 8U) |
                          (std::uint32_t{at[2]} << 16U) | (std::uint32_t{at[3]} << 24U));
}

template <typename T>
constexpr void put_scalar(std::uint8_t* message, std::int64_t index, T value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  for (int byte = 0; byte < kScalarBytes; ++byte) {
    message[(kScalarBytes * index) + byte] = static_cast<std::uint8_t>(bits >> (8 * byte));
  }
}

/// The length of a message of `scalars`, and then `count` codes of `bits` each.
constexpr std::int64_t packed_bytes(std::int64_t scalars, std::int64_t count, int bits) {
  return (kScalarBytes * scalars) + divide_up(count * bits, 8);
}

/// Codes have at most 24 bits.
constexpr std::uint32_t code_at(const std::uint8_t* codes, std::int64_t index, int bits) {
  const auto position = static_cast<std::uint64_t>(index * bits);
  const std::uint8_t* first = codes + (position / 8);
  const auto skipped = static_cast<int>(position % 8);
  std::uint32_t window = *first;
  for (int byte = 1; 8 * byte < skipped + bits; ++byte) {
    window |= std::uint32_t{first[byte]} << (8 * byte);
  }
  return (window >> skipped) & ((1U << bits) - 1);
}

/// Appends codes, from the start of a byte. The spare bits of the last byte are zero.
class CodeWriter {
 public:
  constexpr CodeWriter(std::uint8_t* codes, int bits) : next_(codes), bits_(bits) {}

  /// Takes the code's low bits, so a negative integer goes in as two's complement.
  constexpr void put(std::uint32_t code) {
    pending_ |= (code & ((1U << bits_) - 1)) << used_;
    for (used_ += bits_; used_ >= 8; used_ -= 8) {
      *next_++ = static_cast<std::uint8_t>(pending_);
      pending_ >>= 8U;
    }
    if (used_ > 0) {
      *next_ = static_cast<std::uint8_t>(pending_);
    }
  }

 private:
  std::uint8_t* next_;
  int bits_;
  std::uint32_t pending_ = 0;
  int used_ = 0;
};

}  // namespace gradrig
