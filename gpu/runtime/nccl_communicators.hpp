#pragma once

#include <nccl.h>

#include <vector>

#include "gpu/runtime/watchdog.hpp"
#include "sim/collectives/communicator.hpp"

namespace gradrig::gpu {

/// The NCCL communicators of this process's ranks. Every call that can block has a deadline.
class NcclCommunicators {
 public:
  /// Starting them can take seconds, so a thread keeps one set for each list of devices until that
  /// set is aborted. Throws MachineError.
  static NcclCommunicators& of(const std::vector<int>& devices, double deadline_seconds);

  NcclCommunicators(const std::vector<int>& devices, double deadline_seconds);
  /// For the current device, with the other ranks in other processes.
  NcclCommunicators(Communicator& peers, double deadline_seconds);
  NcclCommunicators(const NcclCommunicators&) = delete;
  NcclCommunicators& operator=(const NcclCommunicators&) = delete;
  ~NcclCommunicators();

  /// Throws std::out_of_range once they are aborted.
  [[nodiscard]] ncclComm_t operator[](std::size_t rank) const { return comms_.at(rank); }
  [[nodiscard]] ncclResult_t async_error() const;
  ncclResult_t end_group();
  void abort();

 private:
  void start(const std::vector<int>& devices);

  Watchdog watchdog_;
  std::vector<ncclComm_t> comms_;
};

}  // namespace gradrig::gpu
