// What emulator/compiler/rewrite.cpp turns launches, kernels and device variables into.
#pragma once

#include <builtins/vectors.h>

#include <cstddef>

namespace gradrig::emulator {

struct CUstream_st;  // NOLINT(readability-identifier-naming)
using cudaStream_t = CUstream_st*;

}  // namespace gradrig::emulator

namespace gradrig::builtins {

/// A kernel with its arguments.
struct KernelCall {
  const char* name;  ///< Null if it was not instrumented.
  void* closure;
  std::size_t closure_bytes;
  void (*run_thread)(const void* closure);
  void (*destroy)(void* closure);
};

/// A launch from a kernel is not supported.
GRADRIG_EMULATOR_API void require_host();
/// Keeps the call for the launch that follows.
GRADRIG_EMULATOR_API void prepare_launch(const KernelCall& call);
/// That launch then fails unless this argument points into device memory.
GRADRIG_EMULATOR_API void require_device_pointer(int position, const void* pointer);
/// cudaGetLastError tells whether it was refused.
GRADRIG_EMULATOR_API void launch(dim3 grid, dim3 block, std::size_t shared_bytes = 0,
                                 cudaStream_t stream = nullptr);

/// All is inlined, or the linker could choose a copy of a function that is not instrumented.
template <typename Body>
__attribute__((noinline, flatten)) void run_thread(Body own_copy) {
  own_copy();
}

template <typename Body>
__attribute__((no_sanitize("thread", "undefined"))) void copy_and_run_thread(const void* body) {
  run_thread(*static_cast<const Body*>(body));
}

/// As with nvcc, calling a kernel on the host only gathers its arguments.
template <typename Body>
void call_kernel(const char* name, const Body& body) {
  require_host();
  prepare_launch({name, new Body(body), sizeof(Body), copy_and_run_thread<Body>,
                  [](void* own) { delete static_cast<Body*>(own); }});
}

enum class Storage : unsigned char { shared, device, managed };

/// The emulator's memory for the variable that the program declared as `image`.
GRADRIG_EMULATOR_API void* variable_memory(const volatile void* image, std::size_t bytes,
                                           Storage storage, const char* name);
GRADRIG_EMULATOR_API void* dynamic_shared_memory();

template <typename T>
T& variable(T& image, Storage storage, const char* name) {
  return *static_cast<T*>(variable_memory(&image, sizeof(T), storage, name));
}

[[noreturn]] GRADRIG_EMULATOR_API void unsupported(const char* what);

}  // namespace gradrig::builtins
