// The order that fences and flags give: within a kernel, between kernels, and with the host.
#pragma once

#include <builtins/atomics.h>

#include <array>
#include <map>
#include <memory>
#include <set>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "emulator/detector/history.hpp"

namespace gradrig::emulator {

/// For each lane of a warp, the tick before which its accesses are known to precede.
using Lanes = std::array<Tick, warpSize>;

/// A graph of releases. Each node publishes its parents' accesses, and some of its own.
class Releases {
 public:
  static constexpr unsigned kWholeBlock = 1024;
  /// No operation has this id.
  static constexpr Tick kHost = 1;
  /// Its address stands for all reads and no writes.
  static constexpr char kReads = 0;

  /// An operation, a block, a thread of it or kWholeBlock, and an address or null for all.
  using Source = std::tuple<Tick, std::uint64_t, unsigned, const void*>;

  /// Publishes what `source` did before `tick`, and all that precedes the source's operation.
  struct Node {
    Tick tick = 0;
    std::array<Release, 2> parents{};
    Source source{};
    Tick barrier = 0;
    std::shared_ptr<const Lanes> lanes{};
  };

  /// The releases at one address, by the scope that may acquire them.
  struct Flag {
    std::map<std::pair<Tick, std::uint64_t>, Release> to_block;
    std::map<int, Release> to_device;
    Release to_system = 0;
    /// What even a write with no fence tells other operations: that its kernel has started, and
    /// that its reads are done. All-reduces in peer memory rely on both.
    Release unfenced = 0;
    Release unfenced_by_others = 0;  ///< The part of `unfenced` from before `writer`.
    Tick writer = 0;
    bool has_other_writers = false;
    std::uint32_t version = 0;  ///< Unique across all writes of all flags.
  };

  /// The accesses that one release publishes. Ancestors are visited lazily, as queries need them.
  struct Ancestors {
    Release root = 0;
    std::set<Release, std::greater<>> frontier{};
    std::map<Source, Tick> known{};
    std::set<Tick> started{};    ///< The operations known to have started.
    std::set<Tick> preceding{};  ///< The operations found to precede one of those.
    Tick of_host = 0;

    void learn(const Node& node);
    [[nodiscard]] bool has(const Source& source, Tick tick) const;
  };

  Release add(Node node);
  Release join(Release a, Release b);
  bool holds(Release release, Ancestors& ancestors, Access earlier, const void* address);

  /// Null if nothing has been released there.
  Flag* find_flag(const void* address);
  Flag& flag_for_writing(const void* address, Tick writer);

  /// Gives the running operation what its predecessors have acquired.
  void inherit();
  /// The host has waited for the operation.
  void synchronize(Tick id);
  [[nodiscard]] Release of_host() const { return of_host_; }
  void acquire_on_host(const void* address);
  void release_from_host(const void* address);
  /// Whether a release orders `earlier` before the host, or before a running non-kernel operation.
  bool precede(Access earlier, const void* address);

  /// Addresses at which a thread has been seen to wait.
  std::set<const void*> spun_on;

 private:
  static bool holds_other(Ancestors& ancestors, const History::Record* operation, Access earlier);

  std::vector<Node> nodes_{1};
  std::unordered_map<const void*, Flag> flags_;
  std::set<Tick> writers_;  ///< The operations that have added nodes.
  std::uint32_t writes_ = 0;
  Release of_host_ = 0;
  Ancestors outside_kernels_;
};

inline Releases& releases() { return per_machine<Releases>(); }

}  // namespace gradrig::emulator
