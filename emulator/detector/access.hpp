#pragma once

#include <cstdint>

namespace gradrig::emulator {

/// Logical time. It moves on at each operation, block, barrier and fence, and 0 is never.
using Tick = std::uint64_t;

/// An index into the graph of releases. 0 is none.
using Release = std::uint32_t;

enum class Kind : std::uint8_t {
  read,
  volatile_read,
  atomic,
  block_atomic,
  write,
  volatile_write,
  flag_write,       ///< A volatile write straight after a fence.
  unwritten_write,  ///< A copy of memory that was never written.
};

constexpr bool is_read(Kind kind) { return kind <= Kind::volatile_read; }
constexpr bool is_atomic(Kind kind) { return kind == Kind::atomic || kind == Kind::block_atomic; }
constexpr bool is_write(Kind kind) { return kind >= Kind::write; }

/// One access, in eight bytes. Its tick identifies its operation and its block.
class Access {
 public:
  static constexpr unsigned kSites = 1U << 15U;

  Access() = default;
  Access(Tick tick, unsigned thread, unsigned site, Kind kind)
      : bits_((tick << 28U) | (thread << 18U) | (site << 3U) | static_cast<unsigned>(kind)) {}

  [[nodiscard]] Tick tick() const { return bits_ >> 28U; }
  [[nodiscard]] unsigned thread() const { return (bits_ >> 18U) % 1024; }  ///< Within its block.
  [[nodiscard]] unsigned site() const { return (bits_ >> 3U) % kSites; }
  [[nodiscard]] Kind kind() const { return static_cast<Kind>(bits_ % 8); }
  [[nodiscard]] bool exists() const { return bits_ != 0; }

 private:
  std::uint64_t bits_ = 0;
};

inline bool is_unwritten(Access write) {
  return !write.exists() || write.kind() == Kind::unwritten_write;
}

}  // namespace gradrig::emulator
