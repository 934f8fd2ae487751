#include "gpu/kernels/reduce.hpp"
#include "gpu/runtime/transports.hpp"
#include "sim/collectives/copies.hpp"

namespace gradrig::gpu {
namespace {

class SharedDeviceTransport final : public Transport {
 public:
  explicit SharedDeviceTransport(std::deque<StreamContext>& contexts)
      : contexts_(contexts),
        own_(contexts.front().device()),
        table_(own_.allocate(DType::float64, 2 * std::ssize(contexts))) {}

  [[nodiscard]] std::string_view name() const override { return "shared-device"; }

  void execute(const Call& call, std::span<const Operands> operands) override {
    if (call.count == 0) {
      return;
    }
    for (const StreamContext& context : contexts_) {
      own_.wait_for(context);
    }
    if (call.kind == Collective::all_reduce || call.kind == Collective::reduce_scatter) {
      reduce(call, operands);
    } else {
      exchange_by_copies(own_, call, operands);
    }
    for (const StreamContext& context : contexts_) {
      context.wait_for(own_);
    }
  }

 private:
  void reduce(const Call& call, std::span<const Operands> operands) {
    std::vector<RankBuffers> buffers;
    buffers.reserve(operands.size());
    for (const auto& [input, output] : operands) {
      if (input.on_host() || output.on_host()) {
        throw std::invalid_argument("its tensors are not in device memory");
      }
      buffers.push_back({input.data(), output.data()});
    }
    static_assert(sizeof(RankBuffers) == 2 * sizeof(double));
    reduce_over_ranks(call, buffers, static_cast<RankBuffers*>(table_.data()), own_.stream());
  }

  std::deque<StreamContext>& contexts_;
  StreamContext own_;
  Tensor table_;  ///< The ranks' RankBuffers, on the device.
};

}  // namespace

std::unique_ptr<Transport> shared_device_transport(std::deque<StreamContext>& contexts) {
  return std::make_unique<SharedDeviceTransport>(contexts);
}

}  // namespace gradrig::gpu
