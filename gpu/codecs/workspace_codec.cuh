#pragma once

#include <gradrig/codec.cuh>

#include "gpu/runtime/stream_context.hpp"

namespace gradrig::gpu {

/// The built-in codecs also use their stream context's workspaces.
class WorkspaceCodec : public DeviceCodec {
 public:
  using DeviceCodec::DeviceCodec;

 protected:
  [[nodiscard]] StreamContext& context() const { return StreamContext::of(device()); }
};

}  // namespace gradrig::gpu
