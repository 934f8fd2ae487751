// Values that a GPU leaves undefined. A program may get one, but its results may not depend on it.
#pragma once

#include <optional>

#include "emulator/execution/block.hpp"
#include "sim/base/kernel_finding.hpp"

namespace gradrig::emulator {

/// The undefined values that the running block has received.
class UndefinedValues {
 public:
  /// The bits that the instruction gets. Outside a trial they are NaN, or -1.
  std::uint64_t give(const Thread& thread, const void* pc, const char* reason);
  [[nodiscard]] bool were_used() const { return !sources_.empty(); }
  void clear() { sources_.clear(); }

  /// Runs the finished block again with other bits, and reports a source that changes what the
  /// block writes. Memory is left as it was.
  void follow(Block& block, std::uint64_t seed);

 private:
  struct Source {
    const void* pc;
    unsigned thread;
    const char* reason;
  };
  struct Trial {
    const void* pc;  ///< Null for all sources.
    std::uint64_t bits;
  };

  /// Returns the write that changed, if any. A place with no action means that the trial crashed.
  std::optional<KernelFinding::Place> run_trial(Block& block, std::uint64_t seed, Trial trial);

  std::vector<Source> sources_;
  Trial trial_{};
};

}  // namespace gradrig::emulator
