#pragma once

// The emulator is one shared library. Its names live in its own namespace, so that it can share a
// process with NVIDIA's libraries, and its state is per thread.

#define GRADRIG_EMULATOR_API __attribute__((visibility("default")))

namespace gradrig::emulator {}

// NOLINTNEXTLINE(google-build-using-namespace): CUDA's names are global
using namespace gradrig::emulator;
