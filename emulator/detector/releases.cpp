#include "emulator/detector/releases.hpp"

#include "emulator/detector/races.hpp"
#include "emulator/program.hpp"

namespace gradrig::emulator {

void Releases::Ancestors::learn(const Node& node) {
  frontier.insert(node.parents.begin(), node.parents.end());
  const auto [operation, block, thread, address] = node.source;
  of_host = std::max(of_host, operation == kHost ? node.tick : operation);
  if (operation <= kHost) {
    return;
  }
  started.insert(operation);
  const auto know = [&](const Source& source, Tick tick) {
    known[source] = std::max(known[source], tick);
  };
  const void* extent = address == &kReads ? address : nullptr;
  know(node.source, node.tick);
  know({operation, block, kWholeBlock, extent}, node.barrier);
  for (unsigned lane = 0; node.lanes && lane < warpSize; ++lane) {
    know({operation, block, (thread / warpSize * warpSize) + lane, extent}, (*node.lanes)[lane]);
  }
}

bool Releases::Ancestors::has(const Source& source, Tick tick) const {
  const auto found = known.find(source);
  return found != known.end() && tick < found->second;
}

Release Releases::add(Node node) {
  if (const Tick operation = std::get<0>(node.source); operation > kHost) {
    writers_.insert(operation);
  }
  nodes_.push_back(std::move(node));
  return nodes_.size() - 1;
}

Release Releases::join(Release a, Release b) {
  const Release later = std::max(a, b);
  const Release other = std::min(a, b);
  if (other == 0 || a == b || std::ranges::count(nodes_[later].parents, other) > 0) {
    return later;
  }
  return add({history().now(), {a, b}});
}

bool Releases::holds(Release release, Ancestors& ancestors, Access earlier, const void* address) {
  if (release == 0) {
    return false;
  }
  if (ancestors.root != release) {
    ancestors = {release, {release}};
  }
  const Tick tick = earlier.tick();
  const History::Record* operation =
      site(earlier.site()).is_on_host ? nullptr : history().record_running_at(tick);
  const bool is_own = operation != nullptr && operation == history().running();
  const bool is_kernel = operation != nullptr && !operation->turns.empty();
  const std::uint64_t block = is_kernel ? operation->block_at(tick) : 0;
  const auto has = [&](const void* extent) {
    return ancestors.has({operation->id, block, earlier.thread(), extent}, tick) ||
           ancestors.has({operation->id, block, kWholeBlock, extent}, tick);
  };
  const auto is_known = [&] {
    return is_kernel &&
           (has(nullptr) || has(address) || (!is_own && is_read(earlier.kind()) && has(&kReads)));
  };
  auto& frontier = ancestors.frontier;
  while (!is_known()) {
    if (frontier.empty() || nodes_[*frontier.begin()].tick <= tick) {
      return !is_own && holds_other(ancestors, operation, earlier);
    }
    ancestors.learn(nodes_[frontier.extract(frontier.begin()).value()]);
  }
  note_order_by_fence();
  return true;
}

bool Releases::holds_other(Ancestors& ancestors, const History::Record* operation, Access earlier) {
  if (operation == nullptr) {
    return earlier.tick() < ancestors.of_host;
  }
  const bool precedes = operation->synchronized < ancestors.of_host ||
                        ancestors.preceding.contains(operation->id) ||
                        history().precedes_any(operation->id, ancestors.started);
  if (precedes) {
    ancestors.preceding.insert(operation->id);
  }
  return precedes;
}

Releases::Flag* Releases::find_flag(const void* address) {
  const auto found = flags_.find(address);
  return found == flags_.end() ? nullptr : &found->second;
}

Releases::Flag& Releases::flag_for_writing(const void* address, Tick writer) {
  Flag& flag = flags_[address];
  flag.version = ++writes_;
  if (flag.writer != writer) {
    flag.has_other_writers = flag.writer != 0;
    flag.unfenced_by_others = flag.unfenced;
    flag.writer = writer;
  }
  return flag;
}

void Releases::inherit() {
  History::Record& own = *history().running();
  for (const Tick id : nodes_.size() > 1 ? own.earlier : std::span<Tick>()) {
    if (const History::Record* earlier = history().record(id)) {
      own.acquired = join(own.acquired, earlier->acquired);
    }
  }
}

void Releases::synchronize(Tick id) {
  if (const History::Record* done = history().record(id)) {
    of_host_ = join(of_host_, done->acquired);
  }
  history().synchronize(id);
  // Drop the graph once all future work is ordered after it anyway.
  const auto is_done = [](Tick writer) { return history().is_synchronized(writer); };
  if ((nodes_.size() > 1 || !spun_on.empty()) && history().is_idle() &&
      std::ranges::all_of(writers_, is_done)) {
    *this = {};
    history().forget_releases();
  }
}

void Releases::acquire_on_host(const void* address) {
  if (const Flag* flag = find_flag(address)) {
    of_host_ = join(of_host_, join(flag->to_system, flag->unfenced));
  }
}

void Releases::release_from_host(const void* address) {
  Flag& flag = flag_for_writing(address, kHost);
  flag.to_system = add({history().advance(), {flag.to_system, of_host_}, {kHost, 0, 0, nullptr}});
}

bool Releases::precede(Access earlier, const void* address) {
  const History::Record* operation = history().running();
  return holds(operation == nullptr ? of_host_ : operation->acquired, outside_kernels_, earlier,
               address);
}

}  // namespace gradrig::emulator
