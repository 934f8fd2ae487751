// A stand-in for NCCL. What would hang or corrupt memory on hardware is an error here.
#pragma once

#include <nccl.h>

#include <array>
#include <deque>
#include <map>
#include <memory>
#include <span>
#include <thread>
#include <vector>

#include "emulator/machine.hpp"
#include "emulator/memory.hpp"
#include "emulator/streams.hpp"

namespace gradrig::emulator {

struct World;

/// What each rank multiplies its input by, for a sum that the program has defined.
struct Factor {
  ncclDataType_t type;
  std::array<std::byte, 8> value{};
  const void* on_device = nullptr;
};

}  // namespace gradrig::emulator

struct ncclComm {
  std::shared_ptr<gradrig::emulator::World> world;
  int rank = 0;
  int device = 0;
  std::vector<std::optional<gradrig::emulator::Factor>> factors{};
};

namespace gradrig::emulator {

enum class NcclKind : std::uint8_t {
  all_reduce,
  reduce,
  reduce_scatter,
  all_gather,
  all_to_all,
  gather,
  scatter,
  broadcast,
  split,
  send,
  receive
};

using Bytes = std::vector<std::byte>;

std::size_t width_of(ncclDataType_t type);

/// One rank's call.
struct Request {
  NcclKind kind;
  const void* from;
  void* to;  ///< For a split, where to store the new communicator.
  std::size_t count;
  ncclDataType_t type;
  ncclRedOp_t op = ncclSum;
  int peer = 0;  ///< The peer of a transfer, or the root of a collective.
  std::pair<int, int> color_and_key{};
  ncclComm comm{};
  std::optional<Factor> factor{};
  std::shared_ptr<Stream> stream{};

  [[nodiscard]] bool is_transfer() const { return kind >= NcclKind::send; }
  /// The size of each rank's share.
  [[nodiscard]] std::size_t bytes() const { return count * width_of(type); }
  [[nodiscard]] std::size_t from_bytes() const;
  [[nodiscard]] std::size_t to_bytes() const;
  /// Valid only while the operation runs.
  [[nodiscard]] Bytes input() const;
};

/// What the communicators of one job share.
struct World {
  int size = 0;
  Communicator* peers = nullptr;  ///< Set if each rank has a process of its own.
  bool stalled = false;
  ncclResult_t async_error = ncclSuccess;
  std::thread::id thread = std::this_thread::get_id();
  std::map<int, int> devices{};  ///< The device of each rank that has joined.
  /// Calls that wait for other host threads to make theirs: by rank, and by sender and receiver.
  std::map<int, std::deque<Request>> collectives{};
  std::map<std::pair<int, int>, std::array<std::deque<Request>, 2>> transfers{};
};

inline ncclResult_t nccl_api(const std::function<void()>& body,
                             const void* call_site = __builtin_return_address(0)) {
  return attempt_call(body, call_site) ? ncclSuccess : ncclInvalidUsage;
}

ncclComm& communicator_of(ncclComm_t handle);
void hang_if_asked();
/// The side effects of starting a communicator: counting, logging, and perhaps a failure or hang.
void note_start();
/// Gives each request its part of a split.
void split_world(std::span<const Request> requests);

/// Runs `call` inside a group, which ends with it unless the program has opened one.
ncclResult_t in_group(const std::function<void()>& call, const void* call_site);
/// Makes the group wait, when it ends, for the world's other ranks to join.
void await_ranks(std::shared_ptr<World> world);
void add_to_group(Request request);

/// Gives each request its output, from the inputs of all ranks, or from the one of a transfer.
void deliver(std::span<const Request> requests, std::span<const Bytes> inputs);

ncclComm_t join_processes(int count, const ncclUniqueId& id, int rank);
/// Carries out one group of a rank whose partners are in other processes.
void launch_among_peers(const std::vector<Request>& requests);

}  // namespace gradrig::emulator
