// `__shared__` and `__device__` variables. Each has one address, and its contents change with the
// block or the device that is running.
#pragma once

#include "emulator/memory.hpp"

namespace gradrig::emulator {

/// Gives the variable this device's contents.
void load_variable(Region& variable, int device);
/// As in a new process.
void reset_variables();

inline constexpr const char* kHostShadowAdvice =
    "host code gets a variable's address from cudaGetSymbolAddress, or copies to its symbol";
/// A kernel may have stored a variable's address, which the host now has too.
void note_downloaded_addresses(std::span<const std::byte> bytes);

/// The shared memory that one kernel has used.
class SharedMemory {
 public:
  /// A waiting block's contents.
  struct Saved {
    Region* region;
    std::vector<std::byte> data;
    Shadow shadow;
  };

  explicit SharedMemory(std::size_t dynamic_bytes) : dynamic_bytes_(dynamic_bytes) {}

  /// Before the kernel runs, or runs on.
  void resume() const;
  /// The running block is about to use the variable. Returns whether none has before.
  bool use(Region& variable);
  /// Of the variables that have been used.
  [[nodiscard]] std::size_t static_bytes() const;
  [[nodiscard]] std::vector<Saved> save() const;
  /// What was not saved becomes unwritten.
  void load(std::vector<Saved> saved);

 private:
  std::size_t dynamic_bytes_;
  std::vector<Region*> used_;
};

}  // namespace gradrig::emulator
