#pragma once

#include <cstdint>
#include <gradrig/collective.hpp>
#include <span>

// Reductions in the order of gloo's ring, with every addition rounded to the dtype.

namespace gradrig {

/// How many elements of an all-reduce end up being summed at each rank, their owner.
std::int64_t ring_share(const Call& call, std::int64_t ranks);

/// Reduces the ranks' host tensors into `totals`, which may be one of them. They hold consecutive
/// shares, from that of `first_owner`. A share goes once round the ring, downwards, to its owner.
void reduce_round_ring(Reduction reduction, std::span<const Tensor> inputs, std::int64_t share,
                       std::int64_t first_owner, const Tensor& totals);

}  // namespace gradrig
