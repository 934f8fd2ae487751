// NCCL's collectives and transfers, and the rules for their arguments.
#include "emulator/nccl/request.hpp"

namespace gradrig::emulator {
namespace {

std::optional<Factor>& factor_of(ncclComm& comm, ncclRedOp_t op) {
  const std::size_t index = op - ncclNumOps;
  require(index < comm.factors.size() && comm.factors[index],
          "the communicator has no such operation");
  return comm.factors[index];
}

void require_in_place_or_apart(const Request& request) {
  using enum NcclKind;
  const auto from = reinterpret_cast<std::uintptr_t>(request.from);
  const auto to = reinterpret_cast<std::uintptr_t>(request.to);
  const bool overlap = request.from_bytes() > 0 && request.to_bytes() > 0 &&
                       from < to + request.to_bytes() && to < from + request.from_bytes();
  const std::size_t own_part = request.comm.rank * request.bytes();
  const NcclKind kind = request.kind;
  require(!overlap || from + (kind == reduce_scatter || kind == scatter ? own_part : 0) ==
                          to + (kind == all_gather || kind == gather ? own_part : 0),
          "the buffers of rank {} overlap, but not as an in-place call requires",
          request.comm.rank);
}

void validate(const Request& request) {
  const ncclComm& comm = request.comm;
  require(is_machine_shared() || comm.world->thread == std::this_thread::get_id(),
          "the communicator of rank {} belongs to another thread", comm.rank);
  require(request.stream->device == comm.device,
          "rank {} is on device {}, but its stream is on device {}", comm.rank, comm.device,
          request.stream->device);
  require(request.peer >= 0 && request.peer < comm.world->size, "there is no rank {}",
          request.peer);
  require(!request.factor || request.factor->type == request.type,
          "the operation was created for another type");
  if (request.from_bytes() > 0) {
    require_on_device("NCCL's send buffer", request.from, request.from_bytes(), comm.device);
  }
  if (request.to_bytes() > 0) {
    require_on_device("NCCL's receive buffer", request.to, request.to_bytes(), comm.device);
  }
  require_in_place_or_apart(request);
}

ncclResult_t submit(Request request, ncclComm_t comm, cudaStream_t stream,
                    const void* call_site = __builtin_return_address(0)) {
  const auto body = [&] {
    request.comm = communicator_of(comm);
    if (request.op >= ncclNumOps) {
      request.factor = factor_of(*comm, std::exchange(request.op, ncclSum));
    }
    // NCCL makes the communicator's device current before it launches, so stream 0 is on that
    // device.
    request.stream = stream_of(stream, comm->device).shared_from_this();
    validate(request);
    // NCCL drops an empty call without telling the other ranks.
    if (request.count > 0 || request.kind == NcclKind::split) {
      add_to_group(request);
    }
  };
  return in_group(body, call_site);
}

}  // namespace

ncclResult_t ncclRedOpCreatePreMulSum(ncclRedOp_t* op, void* scalar, ncclDataType_t type,
                                      ncclScalarResidence_t residence, ncclComm_t comm) {
  return nccl_api([&] {
    Factor factor{type};
    auto& factors = communicator_of(comm).factors;
    if (residence == ncclScalarDevice) {
      require_on_device("the scalar", factor.on_device = scalar, width_of(type), comm->device);
    } else {
      std::memcpy(factor.value.data(), scalar, width_of(type));
    }
    *op = static_cast<ncclRedOp_t>(ncclNumOps + factors.size());
    factors.emplace_back(factor);
  });
}

ncclResult_t ncclRedOpDestroy(ncclRedOp_t op, ncclComm_t comm) {
  return nccl_api([&] {
    factor_of(communicator_of(comm), op).reset();
    while (!comm->factors.empty() && !comm->factors.back()) {
      comm->factors.pop_back();
    }
  });
}

ncclResult_t ncclCommSplit(ncclComm_t comm, int color, int key, ncclComm_t* part,
                           ncclConfig_t* /*config*/) {
  return submit(
      {NcclKind::split, nullptr, static_cast<void*>(part), 0, ncclInt8, ncclSum, 0, {color, key}},
      comm, nullptr);
}

ncclResult_t ncclAllReduce(const void* send, void* receive, std::size_t count, ncclDataType_t type,
                           ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream) {
  return submit({NcclKind::all_reduce, send, receive, count, type, op}, comm, stream);
}

ncclResult_t ncclReduce(const void* send, void* receive, std::size_t count, ncclDataType_t type,
                        ncclRedOp_t op, int root, ncclComm_t comm, cudaStream_t stream) {
  return submit({NcclKind::reduce, send, receive, count, type, op, root}, comm, stream);
}

ncclResult_t ncclReduceScatter(const void* send, void* receive, std::size_t receive_count,
                               ncclDataType_t type, ncclRedOp_t op, ncclComm_t comm,
                               cudaStream_t stream) {
  return submit({NcclKind::reduce_scatter, send, receive, receive_count, type, op}, comm, stream);
}

ncclResult_t ncclAllGather(const void* send, void* receive, std::size_t send_count,
                           ncclDataType_t type, ncclComm_t comm, cudaStream_t stream) {
  return submit({NcclKind::all_gather, send, receive, send_count, type}, comm, stream);
}

ncclResult_t ncclAlltoAll(const void* send, void* receive, std::size_t count, ncclDataType_t type,
                          ncclComm_t comm, cudaStream_t stream) {
  return submit({NcclKind::all_to_all, send, receive, count, type}, comm, stream);
}

ncclResult_t ncclGather(const void* send, void* receive, std::size_t count, ncclDataType_t type,
                        int root, ncclComm_t comm, cudaStream_t stream) {
  return submit({NcclKind::gather, send, receive, count, type, ncclSum, root}, comm, stream);
}

ncclResult_t ncclScatter(const void* send, void* receive, std::size_t count, ncclDataType_t type,
                         int root, ncclComm_t comm, cudaStream_t stream) {
  return submit({NcclKind::scatter, send, receive, count, type, ncclSum, root}, comm, stream);
}

ncclResult_t ncclBroadcast(const void* send, void* receive, std::size_t count, ncclDataType_t type,
                           int root, ncclComm_t comm, cudaStream_t stream) {
  return submit({NcclKind::broadcast, send, receive, count, type, ncclSum, root}, comm, stream);
}

ncclResult_t ncclBcast(void* buffer, std::size_t count, ncclDataType_t type, int root,
                       ncclComm_t comm, cudaStream_t stream) {
  return submit({NcclKind::broadcast, buffer, buffer, count, type, ncclSum, root}, comm, stream);
}

ncclResult_t ncclSend(const void* send, std::size_t count, ncclDataType_t type, int peer,
                      ncclComm_t comm, cudaStream_t stream) {
  return submit({NcclKind::send, send, nullptr, count, type, ncclSum, peer}, comm, stream);
}

ncclResult_t ncclRecv(void* receive, std::size_t count, ncclDataType_t type, int peer,
                      ncclComm_t comm, cudaStream_t stream) {
  return submit({NcclKind::receive, nullptr, receive, count, type, ncclSum, peer}, comm, stream);
}

}  // namespace gradrig::emulator
