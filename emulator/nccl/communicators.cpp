// How NCCL's communicators start and end.
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <mutex>

#include "emulator/nccl/request.hpp"

namespace gradrig::emulator {
namespace {

thread_local bool next_call_hangs = false;

/// NCCL logs to stdout too.
void log_call(const char* what) {
  if (std::getenv("NCCL_DEBUG") != nullptr) {  // NOLINT(concurrency-mt-unsafe): it never changes
    std::printf("emulated NCCL: %s\n", what);
  }
}

/// All of a device's communicators must belong to one thread, even across threads' own machines.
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

ncclComm_t join_world(const std::shared_ptr<World>& world, int rank, int device) {
  require_device(device);
  require(rank >= 0 && rank < world->size, "there is no rank {}", rank);
  require(world->devices.emplace(rank, device).second, "rank {} joins twice", rank);
  if (!is_machine_shared()) {
    claim_device(device, world);
  }
  return new ncclComm{world, rank, device};
}

void require_distinct_devices(const World& world) {
  std::set<int> taken;
  for (const auto& [rank, device] : world.devices) {
    require(taken.insert(device).second, "NCCL refuses two ranks on device {}", device);
  }
}

}  // namespace

void hang_next_nccl_call() { next_call_hangs = true; }

void hang_if_asked() {
  while (next_call_hangs) {
    std::this_thread::sleep_for(std::chrono::hours(1));
  }
}

void note_start() {
  hang_if_asked();
  ++machine().costs.nccl_starts;
  log_call("started");
  const char* network = std::getenv("NCCL_NET");  // NOLINT(concurrency-mt-unsafe): it never changes
  require(network == nullptr || std::string_view(network) == "Socket",
          "NCCL_NET names a network that is not there");
}

ncclComm& communicator_of(ncclComm_t handle) {
  require(handle != nullptr, "the communicator is null");
  return *handle;
}

void split_world(std::span<const Request> requests) {
  std::map<int, std::multimap<int, const Request*>> by_color;
  for (const Request& request : requests) {
    *static_cast<ncclComm_t*>(request.to) = nullptr;
    by_color[request.color_and_key.first].emplace(request.color_and_key.second, &request);
  }
  by_color.erase(NCCL_SPLIT_NOCOLOR);
  for (const auto& [color, members] : by_color) {
    const auto world = std::make_shared<World>(World{static_cast<int>(members.size())});
    for (int rank = 0; const auto& [key, request] : members) {
      *static_cast<ncclComm_t*>(request->to) = join_world(world, rank++, request->comm.device);
    }
  }
}

const char* ncclGetErrorString(ncclResult_t result) {
  if (result == ncclSuccess) {
    return "no error";
  }
  return result == ncclInvalidUsage ? ncclGetLastError(nullptr) : "a system call failed";
}

const char* ncclGetLastError(ncclComm_t /*comm*/) {
  const MachineLock lock;
  return machine().message.c_str();
}

ncclResult_t ncclGetUniqueId(ncclUniqueId* id) {
  static std::atomic<int> made = 0;
  *id = {};
  return nccl_api([&] { fmt::format_to(&id->internal[0], "{} of process {}", ++made, getpid()); });
}

ncclResult_t ncclCommInitAll(ncclComm_t* comms, int count, const int* devices) {
  return nccl_api([&] {
    note_start();
    const auto world = std::make_shared<World>(World{count});
    std::vector<std::unique_ptr<ncclComm>> all;
    all.reserve(count);
    for (int rank = 0; rank < count; ++rank) {
      all.emplace_back(join_world(world, rank, devices == nullptr ? rank : devices[rank]));
    }
    require_distinct_devices(*world);
    std::ranges::transform(all, comms, &std::unique_ptr<ncclComm>::release);
  });
}

ncclResult_t ncclCommInitRank(ncclComm_t* comm, int count, ncclUniqueId id, int rank) {
  const auto body = [&] {
    note_start();
    if (machine().peers != nullptr) {
      *comm = join_processes(count, id, rank);
      return;
    }
    require(id.internal[0] != 0, "the id is not from ncclGetUniqueId");
    std::weak_ptr<World>& known = per_machine<std::map<std::string, std::weak_ptr<World>>>()[{
        &id.internal[0], sizeof(id.internal)}];
    const auto world = known.expired() ? std::make_shared<World>(World{count}) : known.lock();
    known = world;
    require(world->size == count, "the ranks disagree on their number");
    std::unique_ptr<ncclComm> own(join_world(world, rank, current_device()));
    require_distinct_devices(*world);
    await_ranks(world);
    *comm = own.release();
  };
  return in_group(body, __builtin_return_address(0));
}

ncclResult_t ncclCommDestroy(ncclComm_t comm) {
  const std::unique_ptr<ncclComm> owned(comm);
  log_call("destroyed");
  return nccl_api([&] {
    require(comm == nullptr || !comm->world->stalled,
            "destroying a stalled communicator would hang");
  });
}

ncclResult_t ncclCommAbort(ncclComm_t comm) {
  const MachineLock lock;
  if (const std::unique_ptr<ncclComm> owned{comm}) {
    comm->world->stalled = false;
  }
  return ncclSuccess;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t* error) {
  *error = comm->world->async_error;
  return ncclSuccess;
}

ncclResult_t ncclCommCount(ncclComm_t comm, int* count) {
  return nccl_api([&] { *count = communicator_of(comm).world->size; });
}

ncclResult_t ncclCommCuDevice(ncclComm_t comm, int* device) {
  return nccl_api([&] { *device = communicator_of(comm).device; });
}

ncclResult_t ncclCommUserRank(ncclComm_t comm, int* rank) {
  return nccl_api([&] { *rank = communicator_of(comm).rank; });
}

ncclResult_t ncclCommRegister(ncclComm_t comm, void* buffer, std::size_t bytes, void** handle) {
  return nccl_api([&] {
    require_on_device("the registered buffer", buffer, bytes, communicator_of(comm).device);
    *handle = buffer;
  });
}

ncclResult_t ncclMemAlloc(void** pointer, std::size_t bytes) {
  caller.call_site = __builtin_return_address(0);
  return cudaMalloc(pointer, bytes) == cudaSuccess ? ncclSuccess : ncclInvalidUsage;
}

ncclResult_t ncclMemFree(void* pointer) {
  caller.call_site = __builtin_return_address(0);
  return cudaFree(pointer) == cudaSuccess ? ncclSuccess : ncclInvalidUsage;
}

}  // namespace gradrig::emulator
