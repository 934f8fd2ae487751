#include "sim/subject/host_cluster.hpp"

#include <algorithm>
#include <gradrig/error.hpp>

#include "sim/base/text.hpp"
#include "sim/collectives/host_transports.hpp"
#include "sim/collectives/shared_gather_buffers.hpp"

namespace gradrig {
namespace {

class HostCluster final : public Cluster, public Device, public SharedGatherBuffers {
 public:
  explicit HostCluster(const ClusterRequest& request)
      : SharedGatherBuffers(request.peers == nullptr, request.checked),
        transport_(request.peers == nullptr ? host_transport(*this)
                                            : peer_transport(*request.peers)) {}

  Device& enter(int /*rank*/) override { return *this; }
  Transport& transport() override { return *transport_; }
  void synchronize() override { end_step(); }

 private:
  Tensor allocate(DType dtype, std::int64_t size) override {
    return Tensor::uninitialized(dtype, size);
  }

  void zero(const Tensor& tensor) override {
    if (!tensor.on_host()) {
      throw std::invalid_argument("the host cannot zero a device tensor");
    }
    std::fill_n(static_cast<std::byte*>(tensor.data()), tensor.bytes(), std::byte{});
  }

  void copy_bytes(const Tensor& to, const Tensor& from) override { to.assign(from); }

  std::unique_ptr<Transport> transport_;
};

}  // namespace

std::unique_ptr<Cluster> connect_host(const ClusterRequest& request) {
  if (!request.transport.empty() && request.transport != "host" && request.peers == nullptr) {
    throw InputError("the transport " + quote(request.transport) +
                     " needs a GPU --backend; the reference has host and mpi");
  }
  return std::make_unique<HostCluster>(request);
}

}  // namespace gradrig
