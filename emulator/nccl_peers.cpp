// NCCL with a process for each rank. A rank must send when its partners do, so its stream is run up
// to the call at once. Only the output stays lazy.

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <set>
#include <string>

#include "emulator/nccl_request.hpp"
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

/// Copies the request's input to the host.
void read_input(const Request& request, const Tensor& to) {
  enqueue(*request.stream, {"NCCL", [=] { to.assign(request.input()); }});
  require(run_until(request.stream->end()), "the wait would never end: a collective has stalled");
}

void queue_output(Request request, std::vector<Tensor> inputs) {
  const std::shared_ptr<Stream> stream = std::move(request.stream);
  enqueue(*stream, {"NCCL", [request = std::move(request), inputs = std::move(inputs)] {
                      deliver({&request, 1}, inputs);
                    }});
}

void run_collective(const Request& request) {
  Communicator& peers = *request.comm.world->peers;
  const auto count = static_cast<std::int64_t>(std::max(request.count, request.from_count()));
  const Tensor own = Tensor::zeros(request.dtype(), count);
  if (request.from_count() > 0) {
    read_input(request, own);
  }
  const Tensor all = Tensor::uninitialized(request.dtype(), count * peers.size());
  peers.all_gather(all, own);
  std::vector<Tensor> inputs;
  inputs.reserve(peers.size());
  for (int rank = 0; rank < peers.size(); ++rank) {
    inputs.push_back(all.slice(rank * count, count));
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

  const auto count = static_cast<std::int64_t>(first.count);
  const Tensor sent = Tensor::zeros(first.dtype(), count * peers.size());
  const Tensor received = Tensor::uninitialized(first.dtype(), sent.size());
  for (const Request& request : requests) {
    if (request.kind == NcclKind::send) {
      read_input(request, sent.slice(request.peer * count, count));
    }
  }
  peers.all_to_all(received, sent);
  for (const Request& request : requests) {
    if (request.kind == NcclKind::receive) {
      queue_output(request, {received.slice(request.peer * count, count)});
    }
  }
}

}  // namespace

void launch_among_peers(const std::vector<Request>& collectives,
                        const std::vector<Request>& transfers) {
  std::ranges::for_each(collectives, run_collective);
  if (!transfers.empty()) {
    run_transfers(transfers);
  }
}

ncclResult_t ncclGetUniqueId(ncclUniqueId* id) {
  *id = {};
  return nccl_api([&] { fmt::format_to(id->internal.data(), "process {}", getpid()); });
}

ncclResult_t ncclCommInitRank(ncclComm_t* comm, int count, ncclUniqueId id, int rank) {
  return nccl_api([&] {
    Communicator* peers = machine().peers;
    require(peers != nullptr, "ncclCommInitRank needs a process for each rank");
    note_start();
    Membership own{id, count, rank, machine().device};
    // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing changes the environment
    if (const char* host = std::getenv("NCCL_HOSTID")) {
      std::string_view(host).copy(own.host.data(), own.host.size() - 1);
    } else {
      gethostname(own.host.data(), own.host.size() - 1);
    }
    std::vector<Membership> all(peers->size(), own);
    peers->all_gather(bytes_at(std::span(all)), bytes_at(std::span(&own, 1)));

    std::set<std::pair<std::string, int>> taken;
    for (int place = 0; const Membership& other : all) {
      require(id.internal[0] != 0 && other.id.internal == id.internal,
              "the ranks do not share one id from ncclGetUniqueId, so they would hang");
      require(other.count == peers->size() && other.rank == place++,
              "the ranks are not numbered as their processes are");
      require(taken.emplace(other.host.data(), other.device).second,
              "NCCL refuses two ranks on device {}", other.device);
    }
    *comm = new ncclComm{std::make_shared<World>(World{count, peers}), rank, own.device};
  });
}

}  // namespace gradrig::emulator
