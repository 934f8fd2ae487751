#include <array>
#include <gradrig/elements.cuh>

#include "gpu/kernels/reduce.hpp"

namespace gradrig::gpu {
namespace {

template <typename Real>
__device__ Real combine(Reduction reduction, Real a, Real b) {
  if (reduction == Reduction::sum) {
    return a + b;
  }
  return reduction == Reduction::max ? fmax(a, b) : fmin(a, b);
}

using SomeBuffers = std::array<RankBuffers, 64>;

/// Passes the buffers as kernel arguments, since a copy from the host may wait for the stream.
__global__ void put_buffers_kernel(std::int64_t count, RankBuffers* table, SomeBuffers buffers) {
  if (const std::int64_t i = element_index(); i < count) {
    table[i] = buffers[i];
  }
}

template <typename T>
__global__ void reduce_kernel(std::int64_t count, const RankBuffers* ranks, int rank_count,
                              Reduction reduction, bool scatter) {
  const std::int64_t i = element_index();
  if (i >= count) {
    return;
  }
  T total = static_cast<const T*>(ranks[0].input)[i];
  for (int rank = 1; rank < rank_count; ++rank) {
    const T value = static_cast<const T*>(ranks[rank].input)[i];
    total = narrow<T>(combine(reduction, widen(total), widen(value)));
  }
  if (scatter) {
    const std::int64_t part = count / rank_count;
    static_cast<T*>(ranks[i / part].output)[i % part] = total;
  } else {
    for (int rank = 0; rank < rank_count; ++rank) {
      static_cast<T*>(ranks[rank].output)[i] = total;
    }
  }
}

}  // namespace

void reduce_over_ranks(const Call& call, std::span<const RankBuffers> ranks, RankBuffers* table,
                       cudaStream_t stream) {
  SomeBuffers some{};
  for (std::size_t first = 0; first < ranks.size(); first += some.size()) {
    const std::size_t count = std::min(some.size(), ranks.size() - first);
    std::copy_n(&ranks[first], count, some.begin());
    launch_per_element(put_buffers_kernel, static_cast<std::int64_t>(count), stream, table + first,
                       some);
  }
  with_elements(call.dtype, nullptr, [&]<typename T>(T* /*type*/) {
    launch_per_element(reduce_kernel<T>, call.count, stream, table, static_cast<int>(ranks.size()),
                       call.reduction, call.kind == Collective::reduce_scatter);
  });
}

}  // namespace gradrig::gpu
