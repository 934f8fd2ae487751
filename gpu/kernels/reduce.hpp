#pragma once

#include <cuda_runtime.h>

#include <gradrig/collective.hpp>
#include <span>

namespace gradrig::gpu {

struct RankBuffers {
  const void* input;
  void* output;
};

/// An all-reduce or reduce-scatter among buffers on one device. `table` is device memory with room
/// for `ranks`. Like a real ring, it rounds after every addition.
void reduce_over_ranks(const Call& call, std::span<const RankBuffers> ranks, RankBuffers* table,
                       cudaStream_t stream);

}  // namespace gradrig::gpu
