// NCCL with a process for each rank. A rank must send when its partners do, so its stream is run up
// to the call at once. Only the output stays lazy.

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <set>
#include <string>

#include "emulator/nccl/request.hpp"
#include "sim/base/bytes.hpp"

namespace gradrig::emulator {
namespace {

/// What a process brings to ncclCommInitRank.
struct Membership {
  ncclUniqueId id;
  int count;
  int rank;
  int device;
  std::array<char, 128> host{};
};

Bytes read_input(const Request& request) {
  const auto input = std::make_shared<Bytes>();
  enqueue(*request.stream, {"NCCL", [=] { *input = request.input(); }});
  require(run_until(request.stream->end()), "the wait would never end: a collective has stalled");
  return *input;
}

void queue_output(Request request, std::vector<Bytes> inputs) {
  const std::shared_ptr<Stream> stream = std::move(request.stream);
  enqueue(*stream, {"NCCL", [request = std::move(request), inputs = std::move(inputs)] {
                      deliver({&request, 1}, inputs);
                    }});
}

void run_collective(const Request& request) {
  require(request.kind != NcclKind::split && request.kind != NcclKind::scatter,
          "among processes, splits and scatters are not emulated");
  Communicator& peers = *request.comm.world->peers;
  Bytes own = request.from_bytes() > 0 ? read_input(request) : Bytes();
  own.resize(std::max(request.bytes(), request.from_bytes()));
  Bytes all(own.size() * peers.size());
  peers.all_gather(bytes_at(std::span(all)), bytes_at(std::span(own)));
  std::vector<Bytes> inputs;
  for (auto part = all.begin(); part != all.end(); part += std::ssize(own)) {
    inputs.emplace_back(part, part + std::ssize(own));
  }
  queue_output(request, std::move(inputs));
}

void run_transfers(const std::vector<Request>& requests) {
  const Request& first = requests.front();
  Communicator& peers = *first.comm.world->peers;
  std::set<std::pair<NcclKind, int>> links;
  for (const Request& request : requests) {
    if (request.count == first.count && request.type == first.type) {
      links.emplace(request.kind, request.peer);
    }
  }
  const auto is_paired = [&](const Request& request) {
    return links.contains({NcclKind::send, request.peer}) &&
           links.contains({NcclKind::receive, request.peer});
  };
  require(links.size() == requests.size() && std::ranges::all_of(requests, is_paired),
          "among processes, only one equal send to and receive from each partner is emulated");

  const auto bytes = static_cast<std::ptrdiff_t>(first.bytes());
  Bytes sent(bytes * peers.size());
  Bytes received(sent.size());
  for (const Request& request : requests) {
    if (request.kind == NcclKind::send) {
      std::ranges::copy(read_input(request), sent.begin() + (request.peer * bytes));
    }
  }
  peers.all_to_all(bytes_at(std::span(received)), bytes_at(std::span(sent)));
  for (const Request& request : requests) {
    if (request.kind == NcclKind::receive) {
      const auto part = received.begin() + (request.peer * bytes);
      queue_output(request, {Bytes(part, part + bytes)});
    }
  }
}

}  // namespace

void launch_among_peers(const std::vector<Request>& requests) {
  std::vector<Request> transfers;
  for (const Request& request : requests) {
    request.is_transfer() ? transfers.push_back(request) : run_collective(request);
  }
  if (!transfers.empty()) {
    run_transfers(transfers);
  }
}

ncclComm_t join_processes(int count, const ncclUniqueId& id, int rank) {
  Communicator& peers = *machine().peers;
  Membership own{id, count, rank, current_device()};
  // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing changes the environment
  if (const char* host = std::getenv("NCCL_HOSTID")) {
    std::string_view(host).copy(own.host.data(), own.host.size() - 1);
  } else {
    gethostname(own.host.data(), own.host.size() - 1);
  }
  std::vector<Membership> all(peers.size(), own);
  peers.all_gather(bytes_at(std::span(all)), bytes_at(std::span(&own, 1)));

  std::set<std::pair<std::string, int>> taken;
  for (int place = 0; const Membership& other : all) {
    require(id.internal[0] != 0 && std::ranges::equal(other.id.internal, id.internal),
            "the ranks do not share one id from ncclGetUniqueId, so they would hang");
    require(other.count == peers.size() && other.rank == place++,
            "the ranks are not numbered as their processes are");
    require(taken.emplace(other.host.data(), other.device).second,
            "NCCL refuses two ranks on device {}", other.device);
  }
  return new ncclComm{std::make_shared<World>(World{count, &peers}), rank, own.device};
}

}  // namespace gradrig::emulator
