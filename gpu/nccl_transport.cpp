#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <gradrig/error.hpp>

#include "gpu/nccl_status.hpp"
#include "gpu/transports.hpp"
#include "sim/bytes.hpp"

namespace gradrig::gpu {
namespace {

ncclDataType_t type_of(DType dtype) {
  constexpr std::array kTypes{ncclFloat64, ncclFloat32, ncclFloat16, ncclBfloat16, ncclUint8};
  return kTypes[static_cast<std::size_t>(dtype)];
}

ncclRedOp_t op_of(Reduction reduction) {
  constexpr std::array kOps{ncclSum, ncclMax, ncclMin};
  return kOps[static_cast<std::size_t>(reduction)];
}

void require_started(ncclResult_t result, std::string_view advice) {
  if (result != ncclSuccess) {
    throw MachineError(
        fmt::format("NCCL cannot start ({}); {}, or set NCCL_DEBUG=WARN to learn more",
                    ncclGetErrorString(result), advice));
  }
}

std::vector<ncclComm_t> connect_lanes(const std::deque<Lane>& lanes) {
  std::vector<int> devices;
  devices.reserve(lanes.size());
  for (const Lane& lane : lanes) {
    devices.push_back(lane.device());
  }
  std::vector<ncclComm_t> comms(lanes.size());
  require_started(ncclCommInitAll(comms.data(), static_cast<int>(devices.size()), devices.data()),
                  "use --transport shared-device");
  return comms;
}

std::vector<ncclComm_t> connect_peers(const Lane& lane, Peers& peers) {
  constexpr std::string_view kAdvice = "give each process a GPU of its own, or its own NCCL_HOSTID";
  ncclUniqueId id{};
  if (peers.rank() == 0) {
    require_started(ncclGetUniqueId(&id), "check the network");
  }
  peers.broadcast(bytes_at(std::span(&id, 1)), 0);
  lane.make_current();
  ncclComm_t comm = nullptr;
  require_started(ncclCommInitRank(&comm, peers.size(), id, peers.rank()), kAdvice);
  return {comm};
}

class NcclTransport final : public Transport {
 public:
  NcclTransport(std::deque<Lane>& lanes, Peers* peers, double deadline_seconds)
      : lanes_(lanes),
        peers_(peers),
        comms_(peers == nullptr ? connect_lanes(lanes) : connect_peers(lanes.front(), *peers)),
        deadline_seconds_(deadline_seconds) {
    for (Lane& lane : lanes) {
      lane.set_watchdog([this](double seconds) { watch(seconds); });
    }
  }
  NcclTransport(const NcclTransport&) = delete;
  NcclTransport& operator=(const NcclTransport&) = delete;

  ~NcclTransport() override {
    for (Lane& lane : lanes_) {
      lane.set_watchdog({});
    }
    // Destroying waits for the other processes, which an error here may have left in a collective.
    const bool abandons_peers = peers_ != nullptr && std::uncaught_exceptions() > 0;
    std::ranges::for_each(comms_, abandons_peers ? ncclCommAbort : ncclCommDestroy);
  }

  [[nodiscard]] std::string_view name() const override {
    return peers_ == nullptr ? "nccl" : "mpi+nccl";
  }

  // One thread drives every rank here, so their calls must form one group.
  void execute(const Call& call, std::span<const Operands> operands) override {
    if (call.count == 0) {
      return;
    }
    check(ncclGroupStart());
    try {
      for (std::size_t rank = 0; rank < operands.size(); ++rank) {
        issue(call, operands[rank], comms_.at(rank), lanes_[rank].stream());
      }
    } catch (...) {
      ncclGroupEnd();
      abort_all();
      throw;
    }
    if (const ncclResult_t result = ncclGroupEnd(); result != ncclSuccess) {
      abort_all();  // Some ranks may have launched.
      check(result);
    }
  }

 private:
  void issue(const Call& call, const Operands& operands, ncclComm_t comm,
             cudaStream_t stream) const {
    const auto& [input, output] = operands;
    const ncclDataType_t type = type_of(call.dtype);
    const ncclRedOp_t op = op_of(call.reduction);
    switch (call.kind) {
      case Collective::all_reduce:
        return check(
            ncclAllReduce(input.data(), output.data(), call.count, type, op, comm, stream));
      case Collective::all_gather:
        return check(ncclAllGather(input.data(), output.data(), call.count, type, comm, stream));
      case Collective::reduce_scatter:
        return check(
            ncclReduceScatter(input.data(), output.data(), output.size(), type, op, comm, stream));
      case Collective::broadcast:
        return check(
            ncclBroadcast(input.data(), output.data(), call.count, type, call.root, comm, stream));
      case Collective::all_to_all:
        const int ranks = peers_ == nullptr ? static_cast<int>(lanes_.size()) : peers_->size();
        for (int peer = 0; peer < ranks; ++peer) {
          const std::int64_t part = call.count / ranks;
          check(ncclSend(input.slice(peer * part, part).data(), part, type, peer, comm, stream));
          check(ncclRecv(output.slice(peer * part, part).data(), part, type, peer, comm, stream));
        }
    }
  }

  void watch(double seconds) {
    ncclResult_t error = ncclSuccess;
    for (std::size_t rank = 0; rank < comms_.size() && error == ncclSuccess; ++rank) {
      check(ncclCommGetAsyncError(comms_[rank], &error));
    }
    if (error != ncclSuccess || seconds > deadline_seconds_) {
      abort_all();
      check(error);
      throw std::runtime_error(
          fmt::format("NCCL: a collective did not finish in {} s", deadline_seconds_));
    }
  }

  void abort_all() {
    for (ncclComm_t comm : std::exchange(comms_, {})) {
      ncclCommAbort(comm);
    }
  }

  std::deque<Lane>& lanes_;
  Peers* peers_;
  std::vector<ncclComm_t> comms_;
  double deadline_seconds_;
};

}  // namespace

std::unique_ptr<Transport> nccl_transport(std::deque<Lane>& lanes, Peers* peers,
                                          double deadline_seconds) {
  return std::make_unique<NcclTransport>(lanes, peers, deadline_seconds);
}

}  // namespace gradrig::gpu
