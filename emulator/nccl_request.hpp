#pragma once

#include <nccl.h>

#include <array>
#include <memory>
#include <span>
#include <thread>
#include <vector>

#include "emulator/elements.hpp"
#include "emulator/machine.hpp"
#include "emulator/memory.hpp"
#include "emulator/streams.hpp"

namespace gradrig::emulator {

/// What the communicators of one job share.
struct World {
  int size = 0;
  Communicator* peers = nullptr;  ///< Set if each rank has a process of its own.
  bool stalled = false;
  ncclResult_t async_error = ncclSuccess;
  std::thread::id thread = std::this_thread::get_id();
};

struct ncclComm {
  std::shared_ptr<World> world;
  int rank = 0;
  int device = 0;
};

enum class NcclKind : std::uint8_t {
  all_reduce,
  reduce_scatter,
  all_gather,
  broadcast,
  send,
  receive
};

struct Request {
  NcclKind kind;
  const void* from;
  void* to;
  std::size_t count;
  ncclDataType_t type;
  ncclComm comm;
  ncclRedOp_t op = ncclSum;
  int peer = 0;  ///< Or the root.
  std::shared_ptr<Stream> stream{};

  [[nodiscard]] DType dtype() const {
    constexpr std::array kTypes{DType::float16, DType::float32, DType::float64, DType::bfloat16};
    return type == ncclUint8 ? DType::uint8 : kTypes.at(type - ncclFloat16);
  }
  [[nodiscard]] std::size_t from_count() const {
    const bool silent =
        kind == NcclKind::receive || (kind == NcclKind::broadcast && comm.rank != peer);
    return silent ? 0 : count * (kind == NcclKind::reduce_scatter ? comm.world->size : 1);
  }
  [[nodiscard]] std::size_t to_count() const {
    return kind == NcclKind::send ? 0
                                  : count * (kind == NcclKind::all_gather ? comm.world->size : 1);
  }
  [[nodiscard]] Tensor input() const {
    return exposed_elements(from, dtype(), from_count(), Kind::read);
  }
  [[nodiscard]] Tensor output() const {
    return exposed_elements(to, dtype(), to_count(), Kind::write);
  }
};

inline ncclResult_t nccl_api(const std::function<void()>& body,
                             const void* call_site = __builtin_return_address(0)) {
  return attempt_call(body, call_site) ? ncclSuccess : ncclInvalidUsage;
}

/// What starting a communicator does besides: it is counted, it logs, and it may fail or hang.
void note_start();

/// Gives each request its output, from the inputs of all ranks, or from the one of a transfer.
void deliver(std::span<const Request> requests, std::span<const Tensor> inputs);

/// Carries out one group of a rank whose partners are in other processes.
void launch_among_peers(const std::vector<Request>& collectives,
                        const std::vector<Request>& transfers);

}  // namespace gradrig::emulator
