#include <nccl.h>

#include <cstdio>
#include <cstdlib>
#include <map>
#include <mutex>
#include <optional>
#include <set>

#include "emulator/elements.hpp"
#include "emulator/machine.hpp"
#include "emulator/memory.hpp"
#include "emulator/nccl_request.hpp"
#include "emulator/streams.hpp"

// A stand-in for NCCL, for one thread that drives every rank. What would hang or corrupt memory
// on hardware is an error here.

namespace gradrig::emulator {

namespace {

/// The requests that make up one operation: one for each rank, or a send and its receive.
using Match = std::vector<Request>;

thread_local std::vector<Request> grouped;
thread_local std::optional<ncclResult_t> next_stall;
thread_local bool next_call_hangs = false;

/// NCCL logs to stdout too.
void log_call(const char* what) {
  if (std::getenv("NCCL_DEBUG") != nullptr) {  // NOLINT(concurrency-mt-unsafe): it never changes
    std::printf("emulated NCCL: %s\n", what);
  }
}

void hang_if_asked() {
  while (next_call_hangs) {
    std::this_thread::sleep_for(std::chrono::hours(1));
  }
}

/// Unlike all else here, this spans threads: a device's communicators must all belong to one.
void claim_device(int device, const std::shared_ptr<World>& world) {
  static std::mutex mutex;
  static std::map<int, std::vector<std::weak_ptr<World>>> worlds;
  const std::scoped_lock lock(mutex);
  std::erase_if(worlds[device], std::mem_fn(&std::weak_ptr<World>::expired));
  for (const std::weak_ptr<World>& entry : worlds[device]) {
    const std::shared_ptr<World> other = entry.lock();
    require(!other || other->thread == world->thread,
            "another thread has a communicator on device {}, so the two could deadlock", device);
  }
  worlds[device].push_back(world);
}

void validate(const Request& request) {
  const std::size_t width = traits(request.dtype()).bytes;
  const ncclComm& comm = request.comm;
  require(comm.world->thread == std::this_thread::get_id(),
          "the communicator of rank {} belongs to another thread", comm.rank);
  require(request.stream->device == comm.device,
          "rank {} is on device {}, but its stream is on device {}", comm.rank, comm.device,
          request.stream->device);
  require(request.peer >= 0 && request.peer < comm.world->size, "there is no rank {}",
          request.peer);
  if (request.from_count() > 0) {
    require_on_device("NCCL's send buffer", request.from, request.from_count() * width,
                      comm.device);
  }
  if (request.to_count() > 0) {
    require_on_device("NCCL's receive buffer", request.to, request.to_count() * width, comm.device);
  }
  const auto from = reinterpret_cast<std::uintptr_t>(request.from);
  const auto to = reinterpret_cast<std::uintptr_t>(request.to);
  const bool overlap = request.from_count() > 0 && request.to_count() > 0 &&
                       from < to + (request.to_count() * width) &&
                       to < from + (request.from_count() * width);
  const std::size_t own_part = comm.rank * request.count * width;
  require(!overlap || from + (request.kind == NcclKind::reduce_scatter ? own_part : 0) ==
                          to + (request.kind == NcclKind::all_gather ? own_part : 0),
          "the buffers of rank {} overlap, but not as an in-place call requires", comm.rank);
}

void carry_out(const Match& match) {
  std::vector<Tensor> inputs;
  inputs.reserve(match.size());
  for (const Request& request : match) {
    inputs.push_back(request.from_count() > 0 ? request.input() : Tensor());
  }
  deliver(match, inputs);
}

/// The first stream runs the operation once all have come to it, and the others wait for that.
void enqueue_match(Match match) {
  const std::shared_ptr<World> world = match.front().comm.world;
  std::vector<std::shared_ptr<Stream>> streams;
  Operation operation{"NCCL"};
  for (Request& request : match) {
    require(request.count == match.front().count && request.type == match.front().type,
            "ranks {} and {} disagree on the count or the type", match.front().comm.rank,
            request.comm.rank);
    operation.after.push_back(request.stream->end());
    streams.push_back(std::move(request.stream));
  }
  if (next_stall) {
    world->stalled = true;
    world->async_error = *next_stall;
    next_stall.reset();
  }
  operation.stalled = {world, &world->stalled};
  operation.run = [match = std::move(match)] { carry_out(match); };
  enqueue(*streams.front(), std::move(operation));
  for (const auto& stream : std::span(streams).subspan(1)) {
    enqueue(*stream, {.after = {streams.front()->end()}});
  }
}

void launch_collectives(const std::vector<Request>& requests) {
  std::vector<Match> matches;
  std::map<int, std::size_t> issued;
  for (const Request& request : requests) {
    const std::size_t position = issued[request.comm.rank]++;
    matches.resize(std::max(matches.size(), position + 1));
    matches[position].push_back(request);
  }
  for (Match& match : matches) {
    std::ranges::sort(match, {}, [](const Request& request) { return request.comm.rank; });
    const Request& first = match.front();
    require(std::ssize(match) == first.comm.world->size,
            "only {} of {} ranks call the collective in this group, so it would hang", match.size(),
            first.comm.world->size);
    for (const Request& request : match) {
      require(request.comm.world == first.comm.world,
              "one group on several communicators is not emulated");
      require(request.kind == first.kind && request.op == first.op && request.peer == first.peer,
              "ranks 0 and {} call different collectives", request.comm.rank);
    }
    enqueue_match(std::move(match));
  }
}

void launch_transfers(const std::vector<Request>& requests) {
  std::map<std::pair<int, int>, std::array<std::vector<Request>, 2>> links;
  for (const Request& request : requests) {
    const bool sends = request.kind == NcclKind::send;
    const int rank = request.comm.rank;
    links[sends ? std::pair(rank, request.peer) : std::pair(request.peer, rank)][sends ? 0 : 1]
        .push_back(request);
  }
  for (const auto& [link, ends] : links) {
    const auto& [sends, receives] = ends;
    require(sends.size() == receives.size(),
            "sends from rank {} to rank {} do not pair up with receives in this group, so it would "
            "hang",
            link.first, link.second);
    for (std::size_t i = 0; i < sends.size(); ++i) {
      enqueue_match({sends[i], receives[i]});
    }
  }
}

ncclResult_t submit(Request request, cudaStream_t stream,
                    const void* call_site = __builtin_return_address(0)) {
  machine().call_site = call_site;
  ncclGroupStart();
  const ncclResult_t result = nccl_api([&] {
    request.stream = stream_of(stream).shared_from_this();
    validate(request);
    // NCCL drops an empty call without telling the other ranks.
    if (request.count > 0) {
      grouped.push_back(request);
    }
  });
  const ncclResult_t launched = ncclGroupEnd();
  return result == ncclSuccess ? launched : result;
}

}  // namespace

void stall_next_collective(bool reports_error) {
  next_stall = reports_error ? ncclSystemError : ncclSuccess;
}

void hang_next_nccl_call() { next_call_hangs = true; }

void note_start() {
  hang_if_asked();
  ++machine().costs.nccl_starts;
  log_call("started");
  const char* network = std::getenv("NCCL_NET");  // NOLINT(concurrency-mt-unsafe): it never changes
  require(network == nullptr || std::string_view(network) == "Socket",
          "NCCL_NET names a network that is not there");
}

const char* ncclGetErrorString(ncclResult_t result) {
  return result == ncclInvalidUsage ? machine().message.c_str() : "a system call failed";
}

ncclResult_t ncclCommInitAll(ncclComm_t* comms, int count, const int* devices) {
  return nccl_api([&] {
    note_start();
    const auto world = std::make_shared<World>(World{count});
    std::set<int> taken;
    for (const int device : std::span(devices, count)) {
      require(device >= 0 && device < machine().device_count, "there is no device {}", device);
      require(taken.insert(device).second, "NCCL refuses two ranks on device {}", device);
      claim_device(device, world);
    }
    for (int rank = 0; rank < count; ++rank) {
      comms[rank] = new ncclComm{world, rank, devices[rank]};
    }
  });
}

ncclResult_t ncclCommDestroy(ncclComm_t comm) {
  const std::unique_ptr<ncclComm> owned(comm);
  log_call("destroyed");
  return nccl_api(
      [&] { require(!comm->world->stalled, "destroying a stalled communicator would hang"); });
}

ncclResult_t ncclCommAbort(ncclComm_t comm) {
  comm->world->stalled = false;
  delete comm;
  return ncclSuccess;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t* error) {
  *error = comm->world->async_error;
  return ncclSuccess;
}

ncclResult_t ncclGroupStart() {
  ++machine().open_nccl_groups;
  return ncclSuccess;
}

ncclResult_t ncclGroupEnd() {
  int& open = machine().open_nccl_groups;
  if (open == 0) {
    return nccl_api([] { throw Misuse("ncclGroupEnd has no ncclGroupStart"); });
  }
  if (--open > 0) {
    return ncclSuccess;
  }
  hang_if_asked();
  std::vector<Request> requests = std::exchange(grouped, {});
  const auto transfers = std::ranges::stable_partition(requests, [](const Request& request) {
    return request.kind != NcclKind::send && request.kind != NcclKind::receive;
  });
  return nccl_api([&] {
    if (!requests.empty() && requests.front().comm.world->peers != nullptr) {
      return launch_among_peers({requests.begin(), transfers.begin()},
                                {transfers.begin(), transfers.end()});
    }
    launch_collectives({requests.begin(), transfers.begin()});
    launch_transfers({transfers.begin(), transfers.end()});
  });
}

ncclResult_t ncclAllReduce(const void* send, void* receive, std::size_t count, ncclDataType_t type,
                           ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream) {
  return submit({NcclKind::all_reduce, send, receive, count, type, *comm, op}, stream);
}

ncclResult_t ncclReduceScatter(const void* send, void* receive, std::size_t receive_count,
                               ncclDataType_t type, ncclRedOp_t op, ncclComm_t comm,
                               cudaStream_t stream) {
  return submit({NcclKind::reduce_scatter, send, receive, receive_count, type, *comm, op}, stream);
}

ncclResult_t ncclAllGather(const void* send, void* receive, std::size_t send_count,
                           ncclDataType_t type, ncclComm_t comm, cudaStream_t stream) {
  return submit({NcclKind::all_gather, send, receive, send_count, type, *comm}, stream);
}

ncclResult_t ncclBroadcast(const void* send, void* receive, std::size_t count, ncclDataType_t type,
                           int root, ncclComm_t comm, cudaStream_t stream) {
  return submit({NcclKind::broadcast, send, receive, count, type, *comm, ncclSum, root}, stream);
}

ncclResult_t ncclSend(const void* send, std::size_t count, ncclDataType_t type, int peer,
                      ncclComm_t comm, cudaStream_t stream) {
  return submit({NcclKind::send, send, nullptr, count, type, *comm, ncclSum, peer}, stream);
}

ncclResult_t ncclRecv(void* receive, std::size_t count, ncclDataType_t type, int peer,
                      ncclComm_t comm, cudaStream_t stream) {
  return submit({NcclKind::receive, nullptr, receive, count, type, *comm, ncclSum, peer}, stream);
}

}  // namespace gradrig::emulator
