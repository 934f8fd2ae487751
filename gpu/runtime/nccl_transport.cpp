#include <fmt/format.h>

#include <array>

#include "gpu/runtime/nccl_communicators.hpp"
#include "gpu/runtime/nccl_status.hpp"
#include "gpu/runtime/transports.hpp"
#include "sim/collectives/calls.hpp"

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

std::vector<int> devices_of(const std::deque<StreamContext>& contexts) {
  std::vector<int> devices;
  devices.reserve(contexts.size());
  for (const StreamContext& context : contexts) {
    devices.push_back(context.device());
  }
  return devices;
}

class NcclTransport final : public Transport {
 public:
  NcclTransport(std::deque<StreamContext>& contexts, Communicator* peers, double deadline_seconds)
      : contexts_(contexts),
        peers_(peers),
        own_(peers == nullptr ? nullptr : std::make_unique<NcclCommunicators>(*peers)),
        comms_(own_ ? *own_ : NcclCommunicators::of(devices_of(contexts))),
        deadline_seconds_(deadline_seconds) {
    for (StreamContext& context : contexts) {
      context.set_watchdog([this](double seconds) { watch(seconds); });
    }
  }
  NcclTransport(const NcclTransport&) = delete;
  NcclTransport& operator=(const NcclTransport&) = delete;

  ~NcclTransport() override {
    for (StreamContext& context : contexts_) {
      context.set_watchdog({});
    }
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
      for (int i = 0; i < std::ssize(operands); ++i) {
        const int rank = peers_ == nullptr ? member_of(call, i) : 0;
        issue(call, operands[i], comms_[rank], contexts_[rank].stream());
      }
    } catch (...) {
      watched("ncclGroupEnd", ncclGroupEnd);
      comms_.abort();
      throw;
    }
    if (const ncclResult_t result = watched("ncclGroupEnd", ncclGroupEnd); result != ncclSuccess) {
      comms_.abort();  // Some ranks may have launched.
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
        // Sends and receives need only their two ranks, so a sub-group needs no communicator.
        const int ranks =
            ranks_in(call, peers_ == nullptr ? static_cast<int>(contexts_.size()) : peers_->size());
        for (int i = 0; i < ranks; ++i) {
          const std::int64_t part = call.count / ranks;
          const int peer = member_of(call, i);
          check(ncclSend(input.slice(i * part, part).data(), part, type, peer, comm, stream));
          check(ncclRecv(output.slice(i * part, part).data(), part, type, peer, comm, stream));
        }
    }
  }

  void watch(double seconds) {
    const ncclResult_t error = comms_.async_error();
    if (error != ncclSuccess || seconds > deadline_seconds_) {
      comms_.abort();
      check(error);
      throw std::runtime_error(
          fmt::format("NCCL: a collective did not finish in {} s", deadline_seconds_));
    }
  }

  std::deque<StreamContext>& contexts_;
  Communicator* peers_;
  std::unique_ptr<NcclCommunicators> own_;  ///< Set only with peers.
  NcclCommunicators& comms_;
  double deadline_seconds_;
};

}  // namespace

std::unique_ptr<Transport> nccl_transport(std::deque<StreamContext>& contexts, Communicator* peers,
                                          double deadline_seconds) {
  return std::make_unique<NcclTransport>(contexts, peers, deadline_seconds);
}

}  // namespace gradrig::gpu
