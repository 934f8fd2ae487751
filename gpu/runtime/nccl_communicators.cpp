#include "gpu/runtime/nccl_communicators.hpp"

#include <fmt/format.h>

#include <gradrig/error.hpp>
#include <map>
#include <utility>

#include "gpu/runtime/nccl_status.hpp"
#include "gpu/runtime/watchdog.hpp"
#include "sim/base/bytes.hpp"

namespace gradrig::gpu {
namespace {

void require_started(ncclResult_t result, std::string_view advice) {
  if (result != ncclSuccess) {
    throw MachineError(
        fmt::format("NCCL cannot start ({}); {}, or set NCCL_DEBUG=WARN to learn more",
                    ncclGetErrorString(result), advice));
  }
}

}  // namespace

NcclCommunicators& NcclCommunicators::of(const std::vector<int>& devices) {
  thread_local std::map<std::vector<int>, NcclCommunicators> started;
  NcclCommunicators& set = started.try_emplace(devices, devices).first->second;
  if (set.comms_.empty()) {
    set.start(devices);
  }
  return set;
}

NcclCommunicators::NcclCommunicators(const std::vector<int>& devices) { start(devices); }

NcclCommunicators::NcclCommunicators(Communicator& peers) {
  ncclUniqueId id{};
  if (peers.rank() == 0) {
    require_started(watched("ncclGetUniqueId", [&] { return ncclGetUniqueId(&id); }),
                    "check the network");
  }
  peers.broadcast(bytes_at(std::span(&id, 1)), 0);
  ncclComm_t comm = nullptr;
  const auto join = [&] { return ncclCommInitRank(&comm, peers.size(), id, peers.rank()); };
  require_started(watched("ncclCommInitRank", join),
                  "give each process a GPU of its own, or its own NCCL_HOSTID");
  comms_ = {comm};
}

NcclCommunicators::~NcclCommunicators() {
  // ncclCommDestroy waits for the other ranks, which an error here may have left in a collective.
  if (std::uncaught_exceptions() > 0) {
    abort();
  }
  for (ncclComm_t comm : comms_) {
    watched("ncclCommDestroy", [&] { return ncclCommDestroy(comm); });
  }
}

void NcclCommunicators::start(const std::vector<int>& devices) {
  std::vector<ncclComm_t> comms(devices.size());
  const auto init = [&] {
    return ncclCommInitAll(comms.data(), static_cast<int>(devices.size()), devices.data());
  };
  require_started(watched("ncclCommInitAll", init), "use --transport shared-device");
  comms_ = std::move(comms);
}

ncclResult_t NcclCommunicators::async_error() const {
  ncclResult_t error = ncclSuccess;
  for (std::size_t rank = 0; rank < comms_.size() && error == ncclSuccess; ++rank) {
    check(ncclCommGetAsyncError(comms_[rank], &error));
  }
  return error;
}

void NcclCommunicators::abort() {
  for (ncclComm_t comm : std::exchange(comms_, {})) {
    watched("ncclCommAbort", [&] { return ncclCommAbort(comm); });
  }
}

}  // namespace gradrig::gpu
