#pragma once

#include "sim/subject/backend.hpp"

namespace gradrig::gpu {

/// Uses NCCL if there is a GPU per rank, and else puts every rank on the first GPU.
/// Throws MachineError if there is no GPU, or too few for the transport that was asked for.
std::unique_ptr<Cluster> connect(const ClusterRequest& request);

}  // namespace gradrig::gpu
