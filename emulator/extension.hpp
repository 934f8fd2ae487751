// The emulator inside a PyTorch extension. Memory, streams and their order are then PyTorch's
// device's. Each operation runs at once, and the device is told which bytes it has used.
#pragma once

#include "emulator/streams.hpp"
#include "emulator/torch/framework.hpp"

namespace gradrig::emulator {

/// Null unless an extension is loaded. Throws if the process has no virtual GPUs.
Framework* framework();

/// Runs the stream's only operation, after PyTorch's device has made it wait for `after`.
void run_for_framework(Stream& stream, const std::vector<Mark>& after);
/// Hands the findings on as a call returns, and throws if it has reached something unsupported.
void finish_call_for_framework();

/// Those whose address the extension has lately taken, and to which these arguments point.
std::vector<Slice> tensors_in(std::span<const void* const> arguments);
/// Reports the host's access, if it is to such a tensor.
void check_host_access_to_tensors(const void* pc, const void* address);

/// As FILE:LINE.
const std::string& line_of(const void* call_site);

}  // namespace gradrig::emulator
