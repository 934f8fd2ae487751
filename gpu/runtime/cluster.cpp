#include "gpu/runtime/cluster.hpp"

#include <fmt/format.h>

#include <gradrig/error.hpp>

#include "gpu/runtime/transports.hpp"
#include "sim/base/text.hpp"

namespace gradrig::gpu {
namespace {

class GpuCluster final : public Cluster {
 public:
  GpuCluster(int ranks, bool gpu_per_rank) {
    for (int rank = 0; rank < ranks; ++rank) {
      contexts_.emplace_back(gpu_per_rank ? rank : 0);
    }
    transport_ = gpu_per_rank ? nccl_transport(contexts_) : shared_device_transport(contexts_);
  }

  GpuCluster(Communicator& peers, int gpus) {
    contexts_.emplace_back(peers.local_rank() % gpus);
    transport_ = nccl_transport(contexts_, &peers);
  }

  Device& enter(int rank) override {
    contexts_[rank].make_current();
    return contexts_[rank];
  }

  Transport& transport() override { return *transport_; }

  void synchronize() override {
    for (const StreamContext& context : contexts_) {
      context.synchronize();
    }
  }

 private:
  std::deque<StreamContext> contexts_;
  std::unique_ptr<Transport> transport_;
};

}  // namespace

std::unique_ptr<Cluster> connect(const ClusterRequest& request) {
  const std::string& asked = request.transport;
  if (!asked.empty() && asked != "nccl" && asked != "shared-device" && request.peers == nullptr) {
    throw InputError(unknown_name("GPU transport", asked, {"nccl", "shared-device", "mpi"}));
  }
  timeout_seconds();  // A bad value is refused here, and not on the watchdog's thread.
  int gpus = 0;
  if (const cudaError_t error = cudaGetDeviceCount(&gpus); error != cudaSuccess) {
    throw MachineError(fmt::format("no GPU can be used ({})", cudaGetErrorString(error)));
  }
  if (request.peers != nullptr) {
    return std::make_unique<GpuCluster>(*request.peers, gpus);
  }
  if (asked == "nccl" && gpus < request.ranks) {
    throw MachineError(
        fmt::format("NCCL needs a GPU for each of {}, and this machine has {}; use "
                    "--transport shared-device",
                    counted(request.ranks, "rank"), gpus));
  }
  return std::make_unique<GpuCluster>(request.ranks,
                                      asked != "shared-device" && gpus >= request.ranks);
}

}  // namespace gradrig::gpu
