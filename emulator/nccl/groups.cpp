// Matches the ranks' calls at the end of a group. It waits for those of other host threads, as
// NCCL may.
#include <optional>

#include "emulator/nccl/request.hpp"

namespace gradrig::emulator {
namespace {

/// The requests that make up one operation: one for each rank, or a send and its receive.
using Match = std::vector<Request>;

struct Group {
  std::vector<Request> requests;
  std::vector<std::shared_ptr<World>> starting;
};

struct Groups {
  std::map<std::thread::id, Group> by_thread;
  std::optional<ncclResult_t> next_stall;
};

Group& own_group() { return per_machine<Groups>().by_thread[std::this_thread::get_id()]; }

void carry_out(const Match& match) {
  std::vector<Bytes> inputs;
  std::ranges::transform(match, std::back_inserter(inputs), &Request::input);
  deliver(match, inputs);
  ++machine().nccl_kernels_run;
}

/// The first stream runs the operation once all streams reach it, and the others wait for it.
void enqueue_match(Match match) {
  const std::shared_ptr<World> world = match.front().comm.world;
  std::vector<std::shared_ptr<Stream>> streams;
  Operation operation{"NCCL"};
  for (Request& request : match) {
    require(request.count == match.front().count && request.type == match.front().type,
            "ranks {} and {} disagree on the count or the type", match.front().comm.rank,
            request.comm.rank);
    operation.after.push_back(end_of(*request.stream));
    streams.push_back(std::move(request.stream));
  }
  if (const auto stall = std::exchange(per_machine<Groups>().next_stall, std::nullopt)) {
    world->stalled = true;
    world->async_error = *stall;
  }
  operation.stalled = {world, &world->stalled};
  operation.run = [match = std::move(match)] { carry_out(match); };
  enqueue(*streams.front(), std::move(operation));
  const Mark done = streams.front()->end();
  for (const auto& stream : std::span(streams).subspan(1)) {
    enqueue(*stream, {.after = {done}});
  }
}

Request take_first(std::deque<Request>& requests) {
  Request first = std::move(requests.front());
  requests.pop_front();
  return first;
}

void launch_collectives(World& world) {
  while (std::ssize(world.collectives) == world.size) {
    Match match;
    for (auto& [rank, requests] : world.collectives) {
      match.push_back(take_first(requests));
    }
    std::erase_if(world.collectives, [](const auto& entry) { return entry.second.empty(); });
    const Request& first = match.front();
    for (const Request& request : match) {
      require(request.kind == first.kind && request.op == first.op && request.peer == first.peer,
              "ranks 0 and {} call different collectives", request.comm.rank);
    }
    first.kind == NcclKind::split ? split_world(match) : enqueue_match(std::move(match));
  }
}

void launch_transfers(World& world) {
  for (auto& [link, ends] : world.transfers) {
    for (auto& [sends, receives] = ends; !sends.empty() && !receives.empty();) {
      enqueue_match({take_first(sends), take_first(receives)});
    }
  }
  std::erase_if(world.transfers, [](const auto& entry) {
    return entry.second[0].empty() && entry.second[1].empty();
  });
}

std::pair<int, int> link_of(const Request& request) {
  return request.kind == NcclKind::send ? std::pair(request.comm.rank, request.peer)
                                        : std::pair(request.peer, request.comm.rank);
}

/// Says why the request has no partner yet. Empty if it has one.
std::string lack_of(const Request& request) {
  const World& world = *request.comm.world;
  if (!request.is_transfer()) {
    return world.collectives.contains(request.comm.rank)
               ? fmt::format("only {} of {} ranks call the collective in this group",
                             world.collectives.size(), world.size)
               : "";
  }
  const auto [sender, receiver] = link_of(request);
  const auto found = world.transfers.find({sender, receiver});
  return found == world.transfers.end() ||
                 found->second[request.kind == NcclKind::send ? 0 : 1].empty()
             ? ""
             : fmt::format(
                   "sends from rank {} to rank {} do not pair up with receives in this group",
                   sender, receiver);
}

void wait_for_partners(const std::function<std::string()>& lack) {
  for (ThreadWait others; !lack().empty();) {
    require(others.pause(), "{}, so it would hang", lack());
  }
}

void launch_requests(const std::vector<Request>& requests) {
  std::vector<World*> worlds;
  for (const Request& request : requests) {
    World& world = *request.comm.world;
    if (request.is_transfer()) {
      world.transfers[link_of(request)][request.kind == NcclKind::send ? 0 : 1].push_back(request);
    } else {
      world.collectives[request.comm.rank].push_back(request);
    }
    if (std::ranges::count(worlds, &world) == 0) {
      worlds.push_back(&world);
    }
  }
  try {
    for (World* world : worlds) {
      launch_collectives(*world);
      launch_transfers(*world);
    }
    for (const Request& request : requests) {
      wait_for_partners([&] { return lack_of(request); });
    }
  } catch (const Misuse&) {
    for (World* world : worlds) {
      world->collectives.clear();
      world->transfers.clear();
    }
    throw;
  }
}

void launch_group(const Group& group) {
  for (const std::shared_ptr<World>& world : group.starting) {
    wait_for_partners([&] {
      return std::ssize(world->devices) == world->size
                 ? ""
                 : fmt::format("only {} of {} ranks join the communicator in this process",
                               world->devices.size(), world->size);
    });
  }
  if (!group.requests.empty() && group.requests.front().comm.world->peers != nullptr) {
    return launch_among_peers(group.requests);
  }
  launch_requests(group.requests);
}

}  // namespace

void stall_next_collective(bool reports_error) {
  per_machine<Groups>().next_stall = reports_error ? ncclSystemError : ncclSuccess;
}

void await_ranks(std::shared_ptr<World> world) { own_group().starting.push_back(std::move(world)); }

void add_to_group(Request request) {
  own_group().requests.push_back(std::move(request));
  caller.has_grouped_calls = true;
}

ncclResult_t in_group(const std::function<void()>& call, const void* call_site) {
  ncclGroupStart();
  const ncclResult_t result = nccl_api(call, call_site);
  const ncclResult_t launched = ncclGroupEnd();
  return result == ncclSuccess ? launched : result;
}

ncclResult_t ncclGroupStart() {
  ++caller.open_nccl_groups;
  return ncclSuccess;
}

ncclResult_t ncclGroupEnd() {
  if (caller.open_nccl_groups == 0) {
    return nccl_api([] { throw Misuse("ncclGroupEnd has no ncclGroupStart"); });
  }
  if (--caller.open_nccl_groups > 0) {
    return ncclSuccess;
  }
  hang_if_asked();
  const MachineLock lock;
  caller.has_grouped_calls = false;
  const Group group = std::exchange(own_group(), {});
  return nccl_api([&] { launch_group(group); });
}

}  // namespace gradrig::emulator
