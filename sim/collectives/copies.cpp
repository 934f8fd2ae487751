#include "sim/collectives/copies.hpp"

namespace gradrig {

void exchange_by_copies(Device& device, const Call& call, std::span<const Operands> operands) {
  const auto copy = [&](const Tensor& to, const Tensor& from) {
    if (to.data() != from.data()) {
      device.copy(to, from);
    }
  };
  const std::int64_t ranks = std::ssize(operands);
  if (call.kind == Collective::all_to_all) {
    const std::int64_t part = call.count / ranks;
    for (std::int64_t to = 0; to < ranks; ++to) {
      for (std::int64_t from = 0; from < ranks && !operands[to].output.empty(); ++from) {
        copy(operands[to].output.slice(from * part, part),
             operands[from].input.slice(to * part, part));
      }
    }
    return;
  }
  // An all-gather is assembled on rank 0, its root, and then broadcast.
  const Tensor& whole = operands[call.root].output;
  if (call.kind == Collective::all_gather) {
    for (std::int64_t from = 0; from < ranks; ++from) {
      copy(whole.slice(from * call.count, call.count), operands[from].input);
    }
  }
  for (const Operands& rank : operands) {
    copy(rank.output, whole);
  }
}

}  // namespace gradrig
