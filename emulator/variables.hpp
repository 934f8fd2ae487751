// `__shared__` and `__device__` variables. Each has one address, and its contents change with the
// block or the device that is running.
#pragma once

#include "emulator/memory.hpp"

namespace gradrig::emulator {

/// Gives the variable this device's contents.
void load_variable(Region& variable, int device);
/// Resets all variables, as in a new process.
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

  /// Call this before the kernel starts or resumes.
  void resume() const;
  /// Notes that the running block uses the variable. Returns whether this is the kernel's first
  /// use.
  bool use(Region& variable);
  /// The total size of the variables that have been used.
  [[nodiscard]] std::size_t static_bytes() const;
  [[nodiscard]] std::vector<Saved> save() const;
  /// What was not saved becomes unwritten.
  void load(std::vector<Saved> saved);

 private:
  std::size_t dynamic_bytes_;
  std::vector<Region*> used_;
};

}  // namespace gradrig::emulator
