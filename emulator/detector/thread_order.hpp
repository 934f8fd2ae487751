#pragma once

#include <builtins/atomics.h>

#include <array>
#include <map>
#include <memory>
#include <set>
#include <span>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "emulator/detector/history.hpp"

namespace gradrig::emulator {

using builtins::Scope;

/// An index into ThreadOrder's graph of releases. 0 is none.
using Release = std::uint32_t;

/// What is known to precede one thread's next access, besides its block's latest barrier.
struct ThreadClock {
  using Lanes = std::array<Tick, warpSize>;

  std::shared_ptr<const Lanes> lanes;  ///< By __syncwarp: each lane's accesses before this tick.
  Release acquired = 0;
  /// By Scope: what its fences have made ready for an atomic to publish.
  std::array<Release, 2> released{};
  /// By Scope: what the locks that it has taken will give it at its next fence.
  std::array<Release, 2> locked{};
  bool has_just_fenced = false;
};

struct BlockClock {
  std::uint64_t block = 0;
  Tick turn = 0;  ///< When it last started to run.
  Tick barrier = 0;
  Release acquired = 0;     ///< What that barrier gave every thread.
  bool has_waited = false;  ///< Whether it has run before that.
  std::vector<ThreadClock> threads;
};

/// Happens-before between the threads of one kernel.
class ThreadOrder {
 public:
  explicit ThreadOrder(History& history) : history_(history) {}

  void begin_turn(BlockClock& block);
  void barrier(BlockClock& block);
  /// `warp` has the clocks of one warp.
  void sync_warp(std::span<ThreadClock> warp, unsigned mask);
  void fence(BlockClock& block, unsigned thread, Scope scope);
  /// An atomic or a volatile read takes what was published at its address. A lock needs a fence
  /// too.
  void acquire(BlockClock& block, unsigned thread, const void* address, Scope scope, bool is_lock);
  /// An atomic or a volatile write publishes what precedes the thread's latest fence.
  void release(BlockClock& block, unsigned thread, const void* address, Scope scope);

  [[nodiscard]] bool is_of_block(const BlockClock& block, Access earlier) const {
    return earlier.tick() >= block.turn ||
           (block.has_waited && history_.running()->block_at(earlier.tick()) == block.block);
  }
  /// Whether `earlier` is the thread's own, or a barrier or __syncwarp lies between them.
  [[nodiscard]] bool precedes_in_block(const BlockClock& block, unsigned thread,
                                       Access earlier) const {
    if (!is_of_block(block, earlier)) {
      return false;
    }
    const ThreadClock::Lanes* lanes = block.threads[thread].lanes.get();
    return earlier.thread() == thread || earlier.tick() < block.barrier ||
           (lanes != nullptr && earlier.thread() / warpSize == thread / warpSize &&
            earlier.tick() < (*lanes)[earlier.thread() % warpSize]);
  }
  bool precedes_by_fences(const BlockClock& block, unsigned thread, Access earlier,
                          const void* address);

 private:
  static constexpr unsigned kWholeBlock = 1024;
  /// A block, a thread of it or kWholeBlock, and an address or null for all.
  using Source = std::tuple<std::uint64_t, unsigned, const void*>;

  /// It holds what its parents do, and what its source did before its tick.
  struct Node {
    Tick tick = 0;
    std::array<Release, 2> parents{};
    Source source{UINT64_MAX, 0, nullptr};
    Tick barrier = 0;
    std::shared_ptr<const ThreadClock::Lanes> lanes{};
  };

  /// What has been published at one address.
  struct Published {
    Release to_device = 0;
    std::unordered_map<std::uint64_t, Release> to_block;
  };

  /// What one release holds. Its ancestors are visited only as far back as has been asked.
  struct Ancestors {
    Release root = 0;
    std::set<Release, std::greater<>> frontier{};
    std::map<Source, Tick> known{};

    void learn(const Node& node);
  };

  bool holds(Release release, Ancestors& ancestors, Access earlier, const void* address);
  Release add(Node node);
  Release join(Release a, Release b);
  /// Gives the chosen clocks all that any of them has acquired or released.
  void share(std::span<ThreadClock> clocks, unsigned mask);

  History& history_;
  std::vector<Node> nodes_{1};
  std::unordered_map<const void*, Published> published_;
  Ancestors of_block_;  ///< All of its threads share these.
  Ancestors of_thread_;
};

}  // namespace gradrig::emulator
