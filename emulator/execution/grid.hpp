#pragma once

#include <list>
#include <thread>
#include <unordered_set>

#include "emulator/execution/block.hpp"
#include "emulator/execution/launch.hpp"
#include "emulator/execution/shuffle.hpp"
#include "emulator/execution/undefined.hpp"
#include "emulator/execution/write_log.hpp"

namespace gradrig::emulator {

enum class Progress : std::uint8_t {
  stuck,  ///< Has waited so long that only another operation can free it.
  waits,
  moved,
  done
};

/// One kernel's run. Blocks, warps and lanes take a seeded order. A block runs to its end before
/// the next starts, unless it waits for another.
class Grid {
 public:
  /// No further block starts while this many threads wait.
  static constexpr std::size_t kMostResidentThreads = 65'536;

  explicit Grid(const Launch& launch);

  /// Runs threads until the kernel ends, or may be waiting for another kernel or for the host.
  Progress advance();
  /// Reports a kernel that is stuck.
  void report_deadlock() const;

 private:
  void resume();
  Progress run_passes();
  void suspend();
  void finish();
  void start_blocks();
  std::uint64_t next_number();
  void switch_to(Block& block, bool is_fresh);
  bool run(Block& block, bool is_fresh);

  const Launch& launch_;
  std::uint64_t seed_;
  std::uint64_t blocks_;
  std::uint64_t unstarted_ = blocks_;
  Shuffle shuffle_;
  bool ascends_ = false;
  std::unordered_set<std::uint64_t> shuffled_;
  std::uint64_t next_in_order_ = 0;
  std::uint64_t passes_ = 0;
  std::list<Block> waiting_;
  std::list<Block>& spare_;
  Block* loaded_ = nullptr;  ///< The waiting block whose shared memory is in place.

  ThreadOrder order_;
  SharedMemory shared_;
  WriteLog writes_;
  UndefinedValues undefined_;
  bool has_whole_log_ = false;  ///< Whether `writes_` has all of the loaded block's writes.
  int blocks_followed_ = 0;

  // State that is kept while the kernel is suspended.
  Running saved_;
  std::thread::id host_thread_ = std::this_thread::get_id();
  std::uint64_t changes_seen_ = 0;
  std::uint64_t least_passes_ = 1;
  KernelFinding::Place stuck_at_;
};

}  // namespace gradrig::emulator
