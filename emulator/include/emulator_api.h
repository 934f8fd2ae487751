#pragma once

// The emulator is one shared library. Its functions live in its own namespace, so that it can share
// a process with NVIDIA's libraries, and its state is per thread. Only CUDA's own names may be
// declared there by these headers, or they would clash with a program's. Helpers go in `builtins`.

#define GRADRIG_EMULATOR_API __attribute__((visibility("default")))

namespace gradrig::emulator {}
namespace gradrig::builtins {}

// NOLINTNEXTLINE(google-build-using-namespace): CUDA's names are global
using namespace gradrig::emulator;
