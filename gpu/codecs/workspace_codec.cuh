#pragma once

#include <gradrig/codec.cuh>

#include "gpu/runtime/stream_context.hpp"

namespace gradrig::gpu {

/// The built-in codecs also use their lane's workspaces.
class LaneCodec : public DeviceCodec {
 public:
  using DeviceCodec::DeviceCodec;

 protected:
  [[nodiscard]] Lane& lane() const { return Lane::of(device()); }
};

}  // namespace gradrig::gpu
