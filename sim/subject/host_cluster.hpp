#pragma once

#include "sim/subject/backend.hpp"

namespace gradrig {

/// Ranks in host memory.
std::unique_ptr<Cluster> connect_host(const ClusterRequest& request);

}  // namespace gradrig
