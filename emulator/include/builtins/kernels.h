// What emulator/compiler/ turns launches, kernels and device variables into.
#pragma once

#include <generated/runtime.h>

#include <cstddef>
#include <utility>

namespace gradrig::builtins {

/// What is known of a `__global__` function before it runs.
struct Kernel {
  const char* name;
  void (*call)(const void* function, void** arguments);
  int most_threads;
};

/// A kernel with its arguments.
struct KernelCall {
  const Kernel* kernel;  ///< Null if the kernel was not instrumented.
  void* closure;
  std::size_t closure_bytes;
  void (*run_thread)(const void* closure);
  void (*destroy)(void* closure);
};

/// Each kernel starts with this. The emulator learns which kernel is at an address by calling it
/// with no arguments, and the kernel must then return at once.
GRADRIG_EMULATOR_API bool is_only_identified(const Kernel* kernel);
/// Keeps the call for the launch that follows.
GRADRIG_EMULATOR_API void prepare_launch(const KernelCall& call);
/// Makes the next launch fail unless this argument points into device memory.
GRADRIG_EMULATOR_API void require_device_pointer(int position, const void* pointer);
GRADRIG_EMULATOR_API cudaError_t launch(dim3 grid, dim3 block, std::size_t shared_bytes = 0,
                                        cudaStream_t stream = nullptr, bool is_cooperative = false);

template <typename Function>
struct Signature;

template <typename... Parameters>
struct Signature<void(Parameters...)> {
  static void call(const void* function, [[maybe_unused]] void** arguments) {
    [&]<std::size_t... Index>(std::index_sequence<Index...>) {
      reinterpret_cast<void (*)(Parameters...)>(const_cast<void*>(function))(
          *static_cast<std::remove_reference_t<Parameters>*>(arguments[Index])...);
    }(std::index_sequence_for<Parameters...>());
  }
};

/// Takes the arguments of `__launch_bounds__`.
constexpr int most_threads(int threads = 0, int /*blocks*/ = 0, int /*cluster*/ = 0) {
  return threads == 0 ? 1024 : threads;
}

/// Inlines everything, or the linker could choose an uninstrumented copy of a function.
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
void call_kernel(const Kernel* kernel, const Body& body) {
  prepare_launch({kernel, new Body(body), sizeof(Body), copy_and_run_thread<Body>,
                  [](void* own) { delete static_cast<Body*>(own); }});
}

GRADRIG_EMULATOR_API __attribute__((const)) bool runs_kernel();

/// Chooses between the two bodies of a `__host__ __device__` function that tests `__CUDA_ARCH__`.
constexpr bool is_on_device() { return __builtin_is_constant_evaluated() || runs_kernel(); }

enum class Storage : unsigned char { shared, cub_storage, device, constant, managed };

/// The emulator's memory for the variable that the program declared as `image`.
GRADRIG_EMULATOR_API void* variable_memory(const volatile void* image, std::size_t bytes,
                                           Storage storage, const char* name);
GRADRIG_EMULATOR_API void* dynamic_shared_memory();

template <typename T>
T& variable(T& image, Storage storage, const char* name) {
  if constexpr (requires { typename T::IsCubStorage; }) {
    storage = storage == Storage::shared ? Storage::cub_storage : storage;
  } else if constexpr (std::is_const_v<T>) {
    storage = storage == Storage::device ? Storage::constant : storage;
  }
  return *static_cast<T*>(variable_memory(&image, sizeof(T), storage, name));
}

/// `printf` in a kernel.
GRADRIG_EMULATOR_API int print(const char* format, ...);

/// An extension is about to take the address of a tensor with these bytes.
GRADRIG_EMULATOR_API void note_tensor(const void* data, std::size_t bytes);

/// The parentheses around `object` stop the rewriter from changing the calls below.
template <typename T>
void note_if_tensor(const T& object) {
  if constexpr (requires { object.is_cuda() && object.stride(0) && (object).const_data_ptr(); }) {
    if (object.defined() && object.is_cuda() && object.has_storage() && object.numel() > 0) {
      std::size_t elements = 1;
      for (int i = 0; i < object.dim(); ++i) {
        elements += (object.size(i) - 1) * object.stride(i);
      }
      note_tensor((object).const_data_ptr(), elements * object.element_size());
    }
  } else if constexpr (requires { object->is_cuda(); }) {
    note_if_tensor(*object);
  }
}

/// `x.data_ptr()` becomes `noted(x).data_ptr()`.
template <typename T>
T&& noted(T&& object) {
  note_if_tensor(object);
  return static_cast<T&&>(object);
}

}  // namespace gradrig::builtins
