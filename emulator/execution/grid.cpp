#include "emulator/execution/grid.hpp"

#include <list>
#include <map>
#include <unordered_set>

#include "emulator/detector/accesses.hpp"
#include "emulator/detector/findings.hpp"
#include "emulator/detector/modules.hpp"
#include "emulator/detector/races.hpp"
#include "emulator/execution/block.hpp"
#include "emulator/execution/shuffle.hpp"
#include "emulator/execution/signals.hpp"
#include "emulator/machine.hpp"

namespace gradrig::emulator {

// Kernels know these as blockDim and gridDim, and cannot write them.
GRADRIG_EMULATOR_API thread_local constinit uint3 block_size asm("gradrig_block_size"){};
GRADRIG_EMULATOR_API thread_local constinit uint3 grid_size asm("gradrig_grid_size"){};

namespace {

/// By their size. They are kept from one launch to the next.
using SpareBlocks = std::map<std::array<unsigned, 3>, std::list<Block>>;

/// A block runs to its end before the next starts, unless it waits for another.
class Grid {
 public:
  Grid(const Launch& launch, std::uint64_t seed)
      : launch_(launch),
        seed_(seed),
        unstarted_(std::uint64_t{launch.grid.x} * launch.grid.y * launch.grid.z),
        shuffle_(unstarted_, seed, machine().reverses_order),
        spare_(per_thread<SpareBlocks>()[{launch.block.x, launch.block.y, launch.block.z}]) {}

  void run() {
    // Blocks that keep changing something may still be waiting for one that has not started.
    constexpr int kMostPassesAlone = 16;
    for (int pass = 1; !running.is_aborted && (unstarted_ > 0 || !waiting_.empty()); ++pass) {
      const std::uint64_t progress = running.changes + running.finished_threads;
      waiting_.remove_if([&](Block& block) { return running.is_aborted || run(block); });
      if (waiting_.empty() || progress == running.changes + running.finished_threads ||
          pass % kMostPassesAlone == 0) {
        start_blocks();
      }
    }
  }

 private:
  /// Until twice as many wait as before.
  void start_blocks() {
    const std::size_t threads = std::size_t{launch_.block.x} * launch_.block.y * launch_.block.z;
    const std::size_t most = std::min(
        (2 * waiting_.size()) + 1, kMostResidentThreads / std::max<std::size_t>(threads, warpSize));
    while (unstarted_ > 0 && waiting_.size() < most && !running.is_aborted) {
      Block& block = spare_.empty() ? spare_.emplace_back(launch_.block) : spare_.front();
      const std::uint64_t number = next_number();
      block.start(number, mix(seed_ + number));
      running.futile_polls = 0;
      if (!run(block)) {
        waiting_.splice(waiting_.end(), spare_, spare_.begin());
      }
    }
  }

  /// Once a block has waited, the rest start in ascending order, as they tend to on a GPU. Scans
  /// rely on that.
  std::uint64_t next_number() {
    --unstarted_;
    if (waiting_.empty() && !ascends_) {
      return shuffle_.next();
    }
    if (!std::exchange(ascends_, true)) {
      for (const History::Turn& turn : history().running()->turns) {
        shuffled_.insert(turn.block);
      }
    }
    while (shuffled_.contains(next_in_order_)) {
      ++next_in_order_;
    }
    return next_in_order_++;
  }

  bool run(Block& block) {
    if (loaded_ != &block) {
      if (loaded_ != nullptr) {
        loaded_->saved_memory = running.shared->save();
      }
      running.shared->load(std::exchange(block.saved_memory, {}));
    }
    const bool finished = block.run();
    loaded_ = finished ? nullptr : &block;
    return finished;
  }

  const Launch& launch_;
  std::uint64_t seed_;
  std::uint64_t unstarted_;
  Shuffle shuffle_;
  bool ascends_ = false;
  std::unordered_set<std::uint64_t> shuffled_;
  std::uint64_t next_in_order_ = 0;
  std::list<Block> waiting_;
  std::list<Block>& spare_;
  Block* loaded_ = nullptr;  ///< The waiting block whose shared memory is in place.
};

/// For writes that were not instrumented, such as those of the C library.
void check_edges() {
  for (const Region* region : exposed_regions()) {
    const std::span after(std::to_address(region->data.end()),
                          std::to_address(region->pages.end()));
    if (!is_poison({region->data.data() - kAlignment, kAlignment}) || !is_poison(after)) {
      const std::string message = "a kernel went outside " + region->description();
      if (!has_found("out-of-bounds")) {
        report_fatal(
            {"out-of-bounds", message, {place_of("launch", history().running()->call_site)}});
      }
      machine().fault(message);
    }
  }
}

/// Nothing tells what a kernel without instrumentation has written.
void assume_all_written() {
  for (Region* region : exposed_regions()) {
    region->shadow = Shadow(region->data.size(), false);
    use_range(region->data.data(), region->data.size(), Kind::write);
  }
}

}  // namespace

void run_grid(const Launch& launch) {
  history().running()->grid = grid_size = launch.grid;
  history().running()->block = block_size = launch.block;
  ThreadOrder order(history());
  SharedMemory shared(launch.shared_bytes);
  std::set<const void*> spun_on;
  running = {.history = &history(),
             .launch = &launch,
             .order = &order,
             .shared = &shared,
             .spun_on = &spun_on};
  forget_windows();
  {
    const HangWatch watch;
    Grid(launch, CounterRng(machine().seed).bits(machine().kernels_run++)).run();
  }
  if (std::exchange(running, {}).is_aborted) {
    discard_fibers();
  }
  report_volatile_races();
  check_edges();
  if (launch.call.name == nullptr) {
    assume_all_written();
  }
  if (!launch.bad_argument.empty()) {
    machine().message = launch.bad_argument;
    report_invalid_call(history().running()->call_site);
    machine().faulted = true;
  }
}

}  // namespace gradrig::emulator
