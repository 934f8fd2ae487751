#include "emulator/detector/thread_order.hpp"

namespace gradrig::emulator {
namespace {

constexpr std::size_t kOfBlock = 0;
constexpr std::size_t kOfDevice = 1;
constexpr std::size_t kOfSystem = 2;

bool has_lane(unsigned mask, std::size_t thread) {
  return ((mask >> (thread % warpSize)) & 1U) != 0;
}

}  // namespace

void ThreadOrder::begin_turn(BlockClock& block) {
  block.has_waited = block.turn != 0;
  block.turn = history_.advance();
  history_.running()->turns.push_back({block.turn, block.block});
}

void ThreadOrder::end_block(const BlockClock& block) {
  Release joined = 0;
  for (const ThreadClock& clock :
       has_acquired_from_others_ ? block.threads : std::span<const ThreadClock>()) {
    if (std::exchange(joined, clock.acquired) != clock.acquired) {
      kernel_.acquired = releases_.join(kernel_.acquired, joined);
    }
  }
}

void ThreadOrder::barrier(BlockClock& block) {
  block.barrier = history_.advance();
  share(block.threads, ~0U);
  block.acquired = block.threads.front().acquired;
}

void ThreadOrder::sync_warp(std::span<ThreadClock> warp, unsigned mask) {
  const auto lanes = std::make_shared<Lanes>();
  const Tick now = history_.advance();
  for (std::size_t lane = 0; lane < warp.size(); ++lane) {
    if (has_lane(mask, lane) && warp[lane].lanes && mask != ~0U) {
      std::ranges::transform(*lanes, *warp[lane].lanes, lanes->begin(), std::ranges::max);
    }
    if (has_lane(mask, lane)) {
      (*lanes)[lane] = now;
      warp[lane].lanes = lanes;
    }
  }
  share(warp, mask);
}

void ThreadOrder::fence(BlockClock& block, unsigned thread, Scope scope) {
  ThreadClock& clock = block.threads[thread];
  const auto widest = static_cast<std::size_t>(scope);
  for (std::size_t reach = 0; reach <= std::min(widest, kOfDevice); ++reach) {
    clock.acquired = releases_.join(clock.acquired, std::exchange(clock.locked[reach], 0));
  }
  const Release release = releases_.add({history_.advance(),
                                         {clock.acquired, inherited_},
                                         {kernel_.id, block.block, thread, nullptr},
                                         block.barrier,
                                         clock.lanes});
  std::fill_n(clock.released.begin(), widest + 1, release);
  clock.has_just_fenced = uses_releases_ = true;
}

void ThreadOrder::acquire(BlockClock& block, unsigned thread, const void* address, Scope scope,
                          bool is_lock) {
  Releases::Flag* flag = releases_.find_flag(address);
  ThreadClock& clock = block.threads[thread];
  // A spinning thread must not add nodes on every iteration.
  if (flag == nullptr || (!is_lock && clock.version_seen == flag->version)) {
    return;
  }
  const auto take = [&](std::size_t reach, Release release) {
    Release& into = is_lock ? clock.locked[reach] : clock.acquired;
    into = releases_.join(into, release);
    uses_releases_ |= release != 0;
  };
  const auto find = [](const auto& all, const auto& key) {
    const auto found = all.find(key);
    return found == all.end() ? 0 : found->second;
  };
  take(kOfBlock, find(flag->to_block, std::pair(kernel_.id, block.block)));
  if (scope == Scope::block) {
    return;
  }
  take(kOfDevice, find(flag->to_device, kernel_.device));
  clock.version_seen = is_lock ? clock.version_seen : flag->version;
  if (flag->writer != kernel_.id || flag->has_other_writers) {
    take(kOfDevice, flag->to_system);
    take(kOfDevice, flag->writer == kernel_.id ? flag->unfenced_by_others : flag->unfenced);
    has_acquired_from_others_ = true;
  }
}

void ThreadOrder::release(BlockClock& block, unsigned thread, const void* address, Scope scope) {
  ThreadClock& clock = block.threads[thread];
  clock.has_just_fenced = false;
  if (clock.released[kOfBlock] == 0) {
    return;
  }
  // Publish the flag write too, although it comes after the fence.
  const auto extend = [&](Release& chain, Release release) {
    chain = releases_.add(
        {history_.advance(), {chain, release}, {kernel_.id, block.block, thread, address}});
  };
  Releases::Flag& flag = releases_.flag_for_writing(address, kernel_.id);
  extend(flag.to_block[{kernel_.id, block.block}], clock.released[kOfBlock]);
  if (scope != Scope::block && clock.released[kOfDevice] != 0) {
    extend(flag.to_device[kernel_.device], clock.released[kOfDevice]);
  }
  if (scope != Scope::block && clock.released[kOfSystem] != 0) {
    extend(flag.to_system, clock.released[kOfSystem]);
  }
}

void ThreadOrder::release_unfenced(BlockClock& block, unsigned thread, const void* address) {
  // Beyond this many writes, a kernel's volatile memory holds data and not flags.
  constexpr std::size_t kMost = 1U << 16U;
  if (++unfenced_releases_ > kMost) {
    return;
  }
  const ThreadClock& clock = block.threads[thread];
  Releases::Flag& flag = releases_.flag_for_writing(address, kernel_.id);
  const Release known = releases_.join(clock.acquired, inherited_);
  flag.unfenced = releases_.add({history_.advance(),
                                 {flag.unfenced, known},
                                 {kernel_.id, block.block, thread, &Releases::kReads},
                                 block.barrier,
                                 clock.lanes});
}

bool ThreadOrder::precedes_by_fences(const BlockClock& block, unsigned thread, Access earlier,
                                     const void* address) {
  return releases_.holds(inherited_, of_kernel_, earlier, address) ||
         releases_.holds(block.acquired, of_block_, earlier, address) ||
         releases_.holds(block.threads[thread].acquired, of_thread_, earlier, address);
}

void ThreadOrder::share(std::span<ThreadClock> clocks, unsigned mask) {
  if (!uses_releases_) {
    return;
  }
  ThreadClock all;
  const auto join = [&](Release a, Release b) { return releases_.join(a, b); };
  const auto join_into = [&](ThreadClock& into, const ThreadClock& from) {
    into.acquired = join(into.acquired, from.acquired);
    std::ranges::transform(into.released, from.released, into.released.begin(), join);
    std::ranges::transform(into.locked, from.locked, into.locked.begin(), join);
  };
  for (std::size_t thread = 0; thread < clocks.size(); ++thread) {
    if (has_lane(mask, thread)) {
      join_into(all, clocks[thread]);
    }
  }
  for (std::size_t thread = 0; thread < clocks.size(); ++thread) {
    if (ThreadClock& clock = clocks[thread]; has_lane(mask, thread)) {
      std::tie(clock.acquired, clock.released, clock.locked) =
          std::tie(all.acquired, all.released, all.locked);
    }
  }
}

}  // namespace gradrig::emulator
