#pragma once

#include <cuda_runtime.h>

#include <gradrig/cuda.hpp>
#include <type_traits>

namespace gradrig::gpu {

/// `kernel<<<grid, block, 0, stream>>>(arguments...)`. Throws if the launch is refused.
template <typename... Parameters>
__attribute__((always_inline)) inline void launch(void (*kernel)(Parameters...), dim3 grid,
                                                  dim3 block, cudaStream_t stream,
                                                  std::type_identity_t<Parameters>... arguments) {
#ifdef GRADRIG_INSTRUMENTED
  kernel(arguments...);
#else
  builtins::call_kernel(nullptr, [=] { kernel(arguments...); });
#endif
  [[maybe_unused]] auto require = [position = 0]<typename T>(const T& argument) mutable {
    if constexpr (std::is_pointer_v<T>) {
      builtins::require_device_pointer(position + 1, argument);
    }
    ++position;
  };
  (require(arguments), ...);
  builtins::launch(grid, block, 0, stream);
  check(cudaGetLastError());
}

}  // namespace gradrig::gpu
