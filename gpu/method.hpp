#pragma once

#include <gradrig/codec.hpp>

namespace gradrig {

/// The GPU's side of a method in reference/methods/. A file in methods/ registers its own.
struct DeviceMethod {
  std::string name;
  CodecFactory codec;
};

void register_all(std::vector<DeviceMethod>& all);

}  // namespace gradrig
