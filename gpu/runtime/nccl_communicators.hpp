#pragma once

#include <nccl.h>

#include <vector>

#include "sim/collectives/communicator.hpp"

namespace gradrig::gpu {

/// The NCCL communicators of this process's ranks. Every call that can block has a deadline.
class NcclCommunicators {
 public:
  /// Starting communicators can take seconds, so a thread keeps one set for each list of devices
  /// until that set is aborted. Throws MachineError.
  static NcclCommunicators& of(const std::vector<int>& devices);

  explicit NcclCommunicators(const std::vector<int>& devices);
  /// For the current device, with the other ranks in other processes.
  explicit NcclCommunicators(Communicator& peers);
  NcclCommunicators(const NcclCommunicators&) = delete;
  NcclCommunicators& operator=(const NcclCommunicators&) = delete;
  ~NcclCommunicators();

  /// Throws std::out_of_range once they are aborted.
  [[nodiscard]] ncclComm_t operator[](std::size_t rank) const { return comms_.at(rank); }
  [[nodiscard]] ncclResult_t async_error() const;
  void abort();

 private:
  void start(const std::vector<int>& devices);

  std::vector<ncclComm_t> comms_;
};

}  // namespace gradrig::gpu
