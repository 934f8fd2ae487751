#include "emulator/detector/thread_order.hpp"

#include "emulator/program.hpp"

namespace gradrig::emulator {
namespace {

constexpr std::size_t kOfBlock = 0;
constexpr std::size_t kOfDevice = 1;

bool has_lane(unsigned mask, std::size_t thread) {
  return ((mask >> (thread % warpSize)) & 1U) != 0;
}

}  // namespace

void ThreadOrder::begin_turn(BlockClock& block) {
  block.has_waited = block.turn != 0;
  block.turn = history_.advance();
  history_.running()->turns.push_back({block.turn, block.block});
}

void ThreadOrder::barrier(BlockClock& block) {
  block.barrier = history_.advance();
  share(block.threads, ~0U);
  block.acquired = block.threads.front().acquired;
}

void ThreadOrder::sync_warp(std::span<ThreadClock> warp, unsigned mask) {
  const auto lanes = std::make_shared<ThreadClock::Lanes>();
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
  const std::size_t widest = scope == Scope::device ? kOfDevice : kOfBlock;
  for (std::size_t reach = 0; reach <= widest; ++reach) {
    clock.acquired = join(clock.acquired, std::exchange(clock.locked[reach], 0));
  }
  const Release release = add({history_.advance(),
                               {clock.acquired},
                               {block.block, thread, nullptr},
                               block.barrier,
                               clock.lanes});
  clock.released[kOfBlock] = clock.released[widest] = release;
  clock.has_just_fenced = true;
}

void ThreadOrder::acquire(BlockClock& block, unsigned thread, const void* address, Scope scope,
                          bool is_lock) {
  const auto found = published_.find(address);
  if (found == published_.end()) {
    return;
  }
  ThreadClock& clock = block.threads[thread];
  const auto take = [&](std::size_t reach, Release release) {
    Release& into = is_lock ? clock.locked[reach] : clock.acquired;
    into = join(into, release);
  };
  take(kOfBlock, found->second.to_block[block.block]);
  take(kOfDevice, scope == Scope::device ? found->second.to_device : 0);
}

void ThreadOrder::release(BlockClock& block, unsigned thread, const void* address, Scope scope) {
  ThreadClock& clock = block.threads[thread];
  clock.has_just_fenced = false;
  if (clock.released[kOfBlock] == 0) {
    return;
  }
  // Whoever sees this write comes after it, though it follows the fence.
  const auto extend = [&](Release& chain, Release release) {
    chain = add({history_.advance(), {chain, release}, {block.block, thread, address}});
  };
  Published& published = published_[address];
  extend(published.to_block[block.block], clock.released[kOfBlock]);
  if (scope == Scope::device && clock.released[kOfDevice] != 0) {
    extend(published.to_device, clock.released[kOfDevice]);
  }
}

bool ThreadOrder::precedes_by_fences(const BlockClock& block, unsigned thread, Access earlier,
                                     const void* address) {
  return holds(block.acquired, of_block_, earlier, address) ||
         holds(block.threads[thread].acquired, of_thread_, earlier, address);
}

bool ThreadOrder::holds(Release release, Ancestors& ancestors, Access earlier,
                        const void* address) {
  if (release == 0) {
    return false;
  }
  if (ancestors.root != release) {
    ancestors = {release, {release}};
  }
  auto& frontier = ancestors.frontier;
  const std::uint64_t block = history_.running()->block_at(earlier.tick());
  const auto is_known = [&] {
    const std::array<Source, 3> sources{{{block, earlier.thread(), nullptr},
                                         {block, kWholeBlock, nullptr},
                                         {block, earlier.thread(), address}}};
    return std::ranges::any_of(sources, [&](const Source& source) {
      const auto found = ancestors.known.find(source);
      return found != ancestors.known.end() && earlier.tick() < found->second;
    });
  };
  while (!is_known()) {
    if (frontier.empty() || nodes_[*frontier.begin()].tick <= earlier.tick()) {
      return false;
    }
    ancestors.learn(nodes_[frontier.extract(frontier.begin()).value()]);
  }
  note_order_by_fence();
  return true;
}

void ThreadOrder::Ancestors::learn(const Node& node) {
  frontier.insert(node.parents.begin(), node.parents.end());
  const auto know = [&](const Source& source, Tick tick) {
    known[source] = std::max(known[source], tick);
  };
  const auto [block, thread, address] = node.source;
  know(node.source, node.tick);
  know({block, kWholeBlock, nullptr}, node.barrier);
  for (unsigned lane = 0; node.lanes && lane < warpSize; ++lane) {
    know({block, (thread / warpSize * warpSize) + lane, nullptr}, (*node.lanes)[lane]);
  }
}

Release ThreadOrder::add(Node node) {
  nodes_.push_back(std::move(node));
  return nodes_.size() - 1;
}

Release ThreadOrder::join(Release a, Release b) {
  const Release later = std::max(a, b);
  const Release other = std::min(a, b);
  if (other == 0 || a == b || std::ranges::count(nodes_[later].parents, other) > 0) {
    return later;
  }
  return add({history_.now(), {a, b}});
}

void ThreadOrder::share(std::span<ThreadClock> clocks, unsigned mask) {
  if (nodes_.size() == 1) {
    return;
  }
  ThreadClock all;
  const auto join_into = [&](ThreadClock& into, const ThreadClock& from) {
    into.acquired = join(into.acquired, from.acquired);
    for (const std::size_t reach : {kOfBlock, kOfDevice}) {
      into.released[reach] = join(into.released[reach], from.released[reach]);
      into.locked[reach] = join(into.locked[reach], from.locked[reach]);
    }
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
