#include "emulator/nccl_request.hpp"

#include <algorithm>
#include <cmath>

#include "sim/base/dtypes.hpp"

namespace gradrig::emulator {
namespace {

double combine(ncclRedOp_t op, double a, double b) {
  if (op == ncclSum) {
    return a + b;
  }
  return op == ncclMax ? fmax(a, b) : fmin(a, b);
}

/// All that is sent: end to end, or summed in rank order and rounded after every addition.
Tensor collect(const Request& first, std::span<const Tensor> inputs) {
  if (first.kind == NcclKind::all_gather) {
    const auto count = static_cast<std::int64_t>(first.count);
    Tensor all = Tensor::uninitialized(first.dtype(), count * std::ssize(inputs));
    for (std::int64_t rank = 0; rank < std::ssize(inputs); ++rank) {
      all.slice(rank * count, count).assign(inputs[rank]);
    }
    return all;
  }
  if (first.kind != NcclKind::all_reduce && first.kind != NcclKind::reduce_scatter) {
    return inputs[first.kind == NcclKind::broadcast ? first.peer : 0].copy_as(first.dtype());
  }
  std::vector<double> totals = inputs.front().values();
  for (const Tensor& input : inputs.subspan(1)) {
    std::ranges::transform(totals, input.values(), totals.begin(),
                           [&](double a, double b) { return combine(first.op, a, b); });
    round_to(first.dtype(), totals);
  }
  return Tensor::of(first.dtype(), totals);
}

}  // namespace

void deliver(std::span<const Request> requests, std::span<const Tensor> inputs) {
  const Tensor all = collect(requests.front(), inputs);
  for (const Request& request : requests) {
    if (const auto count = static_cast<std::int64_t>(request.to_count()); count > 0) {
      const bool own_part = request.kind == NcclKind::reduce_scatter;
      request.output().assign(all.slice(own_part ? request.comm.rank * count : 0, count));
    }
  }
  conceal();
}

}  // namespace gradrig::emulator
