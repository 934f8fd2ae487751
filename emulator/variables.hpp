// `__shared__` and `__device__` variables. Each has one address, and its contents change with the
// block or the device that is running.
#pragma once

#include "emulator/memory.hpp"

namespace gradrig::emulator {

/// Gives the variable this device's contents.
void load_variable(Region& variable, int device);
/// As in a new process.
void reset_variables();

/// The shared memory that one kernel has used.
class SharedMemory {
 public:
  /// A waiting block's contents.
  struct Saved {
    Region* region;
    std::vector<std::byte> data;
    Shadow shadow;
  };

  explicit SharedMemory(std::size_t dynamic_bytes);

  /// The running block is about to use the variable.
  void use(Region& variable);
  [[nodiscard]] std::vector<Saved> save() const;
  /// What was not saved becomes unwritten.
  void load(std::vector<Saved> saved);

 private:
  std::vector<Region*> used_;
};

}  // namespace gradrig::emulator
