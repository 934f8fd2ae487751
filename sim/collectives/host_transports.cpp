#include "sim/collectives/host_transports.hpp"

#include <vector>

#include "sim/collectives/calls.hpp"
#include "sim/collectives/copies.hpp"
#include "sim/collectives/ring.hpp"

namespace gradrig {
namespace {

class HostTransport final : public Transport {
 public:
  explicit HostTransport(Device& device) : device_(device) {}

  [[nodiscard]] std::string_view name() const override { return "host"; }

  void execute(const Call& call, std::span<const Operands> operands) override {
    if (call.kind != Collective::all_reduce && call.kind != Collective::reduce_scatter) {
      return exchange_by_copies(device_, call, operands);
    }
    std::vector<Tensor> inputs;
    inputs.reserve(operands.size());
    for (const Operands& rank : operands) {
      inputs.push_back(rank.input);
    }
    const std::int64_t ranks = std::ssize(operands);
    if (call.kind == Collective::all_reduce) {
      reduce_round_ring(call.reduction, inputs, ring_share(call, ranks), 0, inputs.front());
      for (const Operands& rank : operands.subspan(1)) {
        rank.output.assign(inputs.front());
      }
      return;
    }
    const Tensor totals = Tensor::uninitialized(call.dtype, call.count);
    const std::int64_t share = call.count / ranks;
    reduce_round_ring(call.reduction, inputs, share, 0, totals);
    for (std::int64_t rank = 0; rank < ranks; ++rank) {
      operands[rank].output.assign(totals.slice(rank * share, share));
    }
  }

 private:
  Device& device_;
};

class PeerTransport final : public Transport {
 public:
  explicit PeerTransport(Communicator& peers) : peers_(peers) {}

  [[nodiscard]] std::string_view name() const override { return "mpi"; }

  void execute(const Call& call, std::span<const Operands> operands) override {
    const auto& [input, output] = operands.front();
    switch (call.kind) {
      case Collective::all_reduce: {
        const Tensor padded =
            Tensor::zeros(call.dtype, ring_share(call, peers_.size()) * peers_.size());
        padded.slice(0, call.count).assign(input);
        peers_.all_gather(padded, own_share(call, padded));
        return output.assign(padded.slice(0, call.count));
      }
      case Collective::reduce_scatter:
        return output.assign(own_share(call, input));
      case Collective::all_gather:
        return peers_.all_gather(output, input.copy_as(call.dtype));
      case Collective::all_to_all:
        return call.group.empty() ? peers_.all_to_all(output, input)
                                  : within_groups(call, output, input);
      case Collective::broadcast:
        return peers_.broadcast(output, call.root);
    }
  }

 private:
  /// All groups make the call together, so it can travel as one, with zeros for the other ranks.
  void within_groups(const Call& call, const Tensor& output, const Tensor& input) {
    const std::int64_t part = call.count / call.group_size;
    const Tensor sent = Tensor::zeros(call.dtype, part * peers_.size());
    const Tensor received = Tensor::uninitialized(call.dtype, sent.size());
    for (int i = 0; i < call.group_size; ++i) {
      sent.slice(member_of(call, i) * part, part).assign(input.slice(i * part, part));
    }
    peers_.all_to_all(received, sent);
    for (int i = 0; i < call.group_size; ++i) {
      output.slice(i * part, part).assign(received.slice(member_of(call, i) * part, part));
    }
  }

  /// Reduces this rank's share by hand: MPI's reductions choose their own order, and lack 16-bit
  /// floats.
  Tensor own_share(const Call& call, const Tensor& shares) {
    const Tensor received = Tensor::uninitialized(call.dtype, shares.size());
    peers_.all_to_all(received, shares);
    const std::int64_t share = shares.size() / peers_.size();
    std::vector<Tensor> inputs;
    inputs.reserve(peers_.size());
    for (int rank = 0; rank < peers_.size(); ++rank) {
      inputs.push_back(received.slice(rank * share, share));
    }
    reduce_round_ring(call.reduction, inputs, share, peers_.rank(), inputs.front());
    return inputs.front();
  }

  Communicator& peers_;
};

}  // namespace

std::unique_ptr<Transport> host_transport(Device& device) {
  return std::make_unique<HostTransport>(device);
}

std::unique_ptr<Transport> peer_transport(Communicator& peers) {
  return std::make_unique<PeerTransport>(peers);
}

}  // namespace gradrig
