#include <emulator_api.h>

#include "gpu/emulator/controls.hpp"
#include "gpu/registry.hpp"

extern "C" __attribute__((visibility("default"))) const gradrig::Backend* gradrig_backend() {
  static const gradrig::Backend backend = gradrig::gpu::make_backend("cuda-emulated", begin_run);
  return &backend;
}
