// Runs the emulator inside a PyTorch extension. PyTorch's device then owns the memory and orders
// the streams. Each operation runs at once, and tells the device which bytes it used.
#pragma once

#include "emulator/streams.hpp"
#include "emulator/torch/framework.hpp"

namespace gradrig::emulator {

/// Null unless an extension is loaded. Throws if the process has no virtual GPUs.
Framework* framework();

/// Runs the stream's only operation, after PyTorch's device has made it wait for `after`.
void run_for_framework(Stream& stream, const std::vector<Mark>& after);
/// Forwards the findings when a call returns, and throws if the call used something unsupported.
void finish_call_for_framework();

/// The tensors that these arguments point into, among those whose address was recently taken.
std::vector<Slice> tensors_in(std::span<const void* const> arguments);
/// Reports a host access to a GPU tensor whose address the extension has taken.
void check_host_access_to_tensors(const void* pc, const void* address);

/// Formats the call site as FILE:LINE.
const std::string& line_of(const void* call_site);

}  // namespace gradrig::emulator
