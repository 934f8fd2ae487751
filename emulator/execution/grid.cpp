#include "emulator/execution/grid.hpp"

#include <map>

#include "emulator/detector/accesses.hpp"
#include "emulator/detector/findings.hpp"
#include "emulator/detector/modules.hpp"
#include "emulator/detector/races.hpp"
#include "emulator/execution/signals.hpp"
#include "emulator/machine.hpp"

namespace gradrig::emulator {

// Kernels see these as the read-only blockDim and gridDim.
GRADRIG_EMULATOR_API thread_local constinit uint3 block_size asm("gradrig_block_size"){};
GRADRIG_EMULATOR_API thread_local constinit uint3 grid_size asm("gradrig_grid_size"){};

namespace {

constexpr std::uint64_t kPollsOfDeadlock = 1U << 22U;

/// Blocks that are kept for later launches, keyed by block size.
using SpareBlocks = std::map<std::array<unsigned, 3>, std::list<Block>>;

/// Checks the poison around each region, to catch uninstrumented writes such as the C library's.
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

/// The writes of an uninstrumented kernel are unknown, so assume that it wrote everything.
void assume_all_written() {
  for (Region* region : exposed_regions()) {
    region->shadow = Shadow(region->data.size(), false);
    use_range(region->data.data(), region->data.size(), Kind::write);
  }
}

}  // namespace

Grid::Grid(const Launch& launch)
    : launch_(launch),
      seed_(CounterRng(machine().seed).bits(machine().kernels_run++)),
      blocks_(std::uint64_t{launch.grid.x} * launch.grid.y * launch.grid.z),
      shuffle_(blocks_, seed_, machine().reverses_order),
      spare_(per_machine<SpareBlocks>()[{launch.block.x, launch.block.y, launch.block.z}]),
      shared_(launch.shared_bytes),
      saved_{.history = &history(),
             .launch = &launch,
             .order = &order_,
             .shared = &shared_,
             .writes = &writes_,
             .undefined = &undefined_} {
  history().running()->grid = launch.grid;
  history().running()->block = launch.block;
}

Progress Grid::advance() {
  // The fibers cache thread-local addresses, so only the original host thread can resume them.
  if (host_thread_ != std::this_thread::get_id()) {
    return Progress::stuck;
  }
  resume();
  const Progress progress = run_passes();
  progress == Progress::done ? finish() : suspend();
  return progress;
}

void Grid::report_deadlock() const {
  if (host_thread_ != std::this_thread::get_id()) {
    return report_fatal({"unsupported",
                         "a wait for a kernel that spins in another host thread's call is not "
                         "supported",
                         {place_of("call", caller.call_site)}});
  }
  report_fatal({"deadlock",
                "deadlock: a thread spins on a value that no other can change",
                {stuck_at_},
                fmt::format("every thread that has started is waiting; at most {} run at once",
                            kMostResidentThreads)});
}

void Grid::resume() {
  running = saved_;
  grid_size = launch_.grid;
  block_size = launch_.block;
  shared_.resume();
  claim_fibers();
  forget_windows();
  if (changes_seen_ != machine().changes) {
    running.futile_polls = 0;
    least_passes_ = 1;
  }
}

Progress Grid::run_passes() {
  // Blocks that keep changing something may still be waiting for one that has not started.
  constexpr std::uint64_t kMostPassesAlone = 16;
  // This many passes without progress count as a wait, even if no thread visibly spins.
  constexpr std::uint64_t kMostIdlePasses = 256;
  const HangWatch watch;
  const auto steps = [&] { return running.changes + running.finished_threads - unstarted_; };
  const std::uint64_t at_start = steps();
  for (std::uint64_t idle = 0; !running.is_aborted && (unstarted_ > 0 || !waiting_.empty());) {
    const bool is_stuck = running.futile_polls > kPollsOfDeadlock;
    const bool has_waited = idle >= least_passes_ && (running.has_spun || idle >= kMostIdlePasses);
    if (running.gives_way || (is_stuck && idle > 0) || has_waited) {
      if (std::exchange(running.gives_way, false) || steps() != at_start) {
        ++machine().changes;
        return Progress::moved;
      }
      least_passes_ *= is_stuck ? 1 : 2;  // Each suspension costs as much as many passes.
      return is_stuck ? Progress::stuck : Progress::waits;
    }
    const std::uint64_t before = steps();
    running.has_spun = false;
    waiting_.remove_if([&](Block& block) { return !running.is_aborted && run(block, false); });
    if (++passes_ % kMostPassesAlone == 0 || waiting_.empty() || before == steps()) {
      start_blocks();
    }
    idle = before == steps() ? idle + 1 : 0;
  }
  return Progress::done;
}

void Grid::suspend() {
  if (running.futile_polls > kPollsOfDeadlock && stuck_at_.action.empty()) {
    const Thread& thread = waiting_.back().first_polling();
    stuck_at_ = place_in(history().running(), history().now(), thread.rank, "waits", thread.pc);
  }
  if (loaded_ != nullptr) {
    std::exchange(loaded_, nullptr)->saved_memory = shared_.save();
  }
  writes_.clear();
  changes_seen_ = machine().changes;
  saved_ = std::exchange(running, {});
}

void Grid::finish() {
  std::ranges::for_each(waiting_, &Block::abandon);
  running = {};
  report_undecided_races();
  check_edges();
  if (launch_.call.kernel == nullptr) {
    assume_all_written();
  }
  if (!launch_.bad_argument.empty()) {
    machine().message = launch_.bad_argument;
    report_invalid_call(history().running()->call_site);
    machine().faulted = true;
  }
}

/// Starts blocks until about twice as many are waiting as before.
void Grid::start_blocks() {
  const std::size_t threads = std::size_t{launch_.block.x} * launch_.block.y * launch_.block.z;
  const std::size_t most = std::min(
      (2 * waiting_.size()) + 1, kMostResidentThreads / std::max<std::size_t>(threads, warpSize));
  while (unstarted_ > 0 && waiting_.size() < most && !running.is_aborted) {
    Block& block = spare_.empty() ? spare_.emplace_back(launch_.block) : spare_.front();
    const std::uint64_t number = next_number();
    block.start(number, mix(seed_ + number));
    running.futile_polls = 0;
    if (!run(block, true)) {
      waiting_.splice(waiting_.end(), spare_, spare_.begin());
    }
  }
}

/// Once a block has waited, the rest start in ascending order, as they tend to on a GPU. Scans rely
/// on that.
std::uint64_t Grid::next_number() {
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

void Grid::switch_to(Block& block, bool is_fresh) {
  // Tracing undefined values reruns a block three times. Often only the last block is partial.
  constexpr int kMostBlocksFollowed = 2;
  if (loaded_ != nullptr) {
    loaded_->saved_memory = shared_.save();
  }
  shared_.load(std::exchange(block.saved_memory, {}));
  const bool is_first_block = unstarted_ + 1 == blocks_;
  const bool is_wanted = blocks_followed_ < kMostBlocksFollowed || block.clock.block + 1 == blocks_;
  has_whole_log_ = is_fresh && launch_.call.kernel != nullptr &&
                   (is_first_block || (running.may_be_undefined && is_wanted));
  if (std::exchange(running.logs_all_writes, has_whole_log_) != has_whole_log_) {
    forget_windows();
  }
  writes_.clear();
  undefined_.clear();
}

bool Grid::run(Block& block, bool is_fresh) {
  if (loaded_ != &block) {
    switch_to(block, is_fresh);
  }
  const bool finished = block.run();
  writes_.note_changes();
  loaded_ = finished ? nullptr : &block;
  if (running.is_aborted) {
    block.abandon();
  } else if (finished) {
    order_.end_block(block.clock);
    if (has_whole_log_ && writes_.is_whole() && undefined_.were_used()) {
      ++blocks_followed_;
      undefined_.follow(block, mix(seed_ + block.clock.block));
    }
  }
  return finished;
}

}  // namespace gradrig::emulator
