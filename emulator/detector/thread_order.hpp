#pragma once

#include <span>

#include "emulator/detector/releases.hpp"

namespace gradrig::emulator {

using builtins::Scope;

/// What is known to precede one thread's next access, besides its block's latest barrier.
struct ThreadClock {
  std::shared_ptr<const Lanes> lanes;  ///< The order that __syncwarp has given.
  Release acquired = 0;
  /// By Scope: what its fences have made ready for an atomic to publish.
  std::array<Release, 3> released{};
  /// What its locks grant at its next fence, for block scope and for wider scopes.
  std::array<Release, 2> locked{};
  std::uint32_t version_seen = 0;  ///< The version of the flag that it last acquired.
  bool has_just_fenced = false;
};

struct BlockClock {
  std::uint64_t block = 0;
  Tick turn = 0;  ///< When it last started to run.
  Tick barrier = 0;
  Release acquired = 0;     ///< What the latest barrier gave every thread.
  bool has_waited = false;  ///< Whether it has had an earlier turn.
  std::vector<ThreadClock> threads;
};

/// Happens-before for the threads of the running kernel.
class ThreadOrder {
 public:
  void begin_turn(BlockClock& block);
  /// Orders everything that the block has acquired before the kernel's successors.
  void end_block(const BlockClock& block);
  void barrier(BlockClock& block);
  /// `warp` has the clocks of one warp.
  void sync_warp(std::span<ThreadClock> warp, unsigned mask);
  void fence(BlockClock& block, unsigned thread, Scope scope);
  /// An atomic or a volatile read takes what was published at its address. A lock needs a fence
  /// too.
  void acquire(BlockClock& block, unsigned thread, const void* address, Scope scope, bool is_lock);
  /// An atomic or a volatile write publishes what precedes the thread's latest fence.
  void release(BlockClock& block, unsigned thread, const void* address, Scope scope);
  /// A write that may be a flag for other kernels also publishes Flag::unfenced.
  void release_unfenced(BlockClock& block, unsigned thread, const void* address);

  [[nodiscard]] bool is_of_block(const BlockClock& block, Access earlier) const {
    return earlier.tick() >= block.turn ||
           (block.has_waited && history_.is_of_running(earlier.tick()) &&
            kernel_.block_at(earlier.tick()) == block.block);
  }
  /// Whether `earlier` is the thread's own, or a barrier or __syncwarp lies between them.
  [[nodiscard]] bool precedes_in_block(const BlockClock& block, unsigned thread,
                                       Access earlier) const {
    if (!is_of_block(block, earlier)) {
      return false;
    }
    const Lanes* lanes = block.threads[thread].lanes.get();
    return earlier.thread() == thread || earlier.tick() < block.barrier ||
           (lanes != nullptr && earlier.thread() / warpSize == thread / warpSize &&
            earlier.tick() < (*lanes)[earlier.thread() % warpSize]);
  }
  bool precedes_by_fences(const BlockClock& block, unsigned thread, Access earlier,
                          const void* address);

 private:
  /// Gives the chosen clocks all that any of them has acquired or released.
  void share(std::span<ThreadClock> clocks, unsigned mask);

  History& history_ = history();
  Releases& releases_ = releases();
  History::Record& kernel_ = *history_.running();
  Release inherited_ = kernel_.acquired;
  bool uses_releases_ = false;
  bool has_acquired_from_others_ = false;
  std::size_t unfenced_releases_ = 0;
  Releases::Ancestors of_kernel_;
  Releases::Ancestors of_block_;  ///< Shared by all threads of the block.
  Releases::Ancestors of_thread_;
};

}  // namespace gradrig::emulator
