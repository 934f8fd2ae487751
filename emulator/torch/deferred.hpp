// Collectives of a job whose values have not arrived. As on a GPU, the host goes on after it has
// issued one. It waits only when it needs the values, or synchronises with the stream.
#pragma once

#include <span>

#include "machine.hpp"

namespace gradrig::device {

using CallId = std::uint64_t;

/// The latest operation of the device's current stream will write `outputs`.
void defer(CallId call, int device, std::span<const at::Tensor> outputs);
void forget_deferred(CallId call);

std::vector<CallId> deferred_writing(const at::Tensor& tensor);
std::vector<CallId> deferred_before(const Clock& clock);

/// Has Python deliver the calls' values. Without `blocks`, returns false if one is incomplete. The
/// machine's lock must not be held.
bool finish_deferred(const std::vector<CallId>& calls, bool blocks = true);

}  // namespace gradrig::device
