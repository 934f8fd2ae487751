#pragma once

#include <deque>

#include "gpu/runtime/stream_context.hpp"
#include "gpu/runtime/watchdog.hpp"
#include "sim/subject/backend.hpp"

// A collective is queued behind each rank's earlier work, and ahead of its later work.

namespace gradrig::gpu {

/// For a GPU per rank. With `peers` there is one context, on the current device, and the other
/// ranks are in the peers' processes. A wait that outlasts `deadline_seconds` aborts every rank.
std::unique_ptr<Transport> nccl_transport(std::deque<StreamContext>& contexts,
                                          Communicator* peers = nullptr,
                                          double deadline_seconds = timeout_seconds());

/// For ranks on one GPU, which NCCL refuses.
std::unique_ptr<Transport> shared_device_transport(std::deque<StreamContext>& contexts);

}  // namespace gradrig::gpu
