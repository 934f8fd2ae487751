#pragma once

#include <memory>

#include "sim/collectives/communicator.hpp"
#include "sim/subject/backend.hpp"

// Collectives on host tensors. Both transports sum in one order, and so give the same bits.

namespace gradrig {

std::unique_ptr<Transport> host_transport(Device& device);

/// For one rank in each process.
std::unique_ptr<Transport> peer_transport(Communicator& peers);

}  // namespace gradrig
