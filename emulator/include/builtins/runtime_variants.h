// Runtime calls that reduce to other calls, or do nothing. cuda_runtime.h includes this.
#pragma once

namespace gradrig::builtins {

GRADRIG_EMULATOR_API cudaStream_t per_thread_stream();
/// Stands for PyTorch's current stream in a program that has no PyTorch.
GRADRIG_EMULATOR_API cudaStream_t pool_stream();

template <typename T>
void** untyped(T** pointer) {
  return reinterpret_cast<void**>(const_cast<std::remove_cv_t<T>**>(pointer));
}

template <typename T>
const void* address_of(const T& symbol) {
  return &const_cast<const char&>(reinterpret_cast<const volatile char&>(symbol));
}

template <typename T>
concept Function = std::is_function_v<T>;

template <Function T>
const void* untyped(T* kernel) {
  return reinterpret_cast<const void*>(kernel);
}
inline const void* untyped(const void* kernel) { return kernel; }

/// Calls `copy(row)` until one fails.
template <typename Copy>
__attribute__((always_inline)) inline cudaError_t for_each_row(std::size_t rows, Copy copy) {
  cudaError_t error = cudaSuccess;
  for (std::size_t row = 0; row < rows && error == cudaSuccess; ++row) {
    error = copy(row);
  }
  return error;
}

}  // namespace gradrig::builtins

// A finding must name the caller's line, also in host code, where little is inlined.
#define GRADRIG_CALL __attribute__((always_inline)) inline cudaError_t
#define GRADRIG_INLINED __attribute__((always_inline))
/// A call that only tunes the speed.
#define GRADRIG_HINT(name)                \
  template <typename... Arguments>        \
  cudaError_t name(const Arguments&...) { \
    return cudaSuccess;                   \
  }

namespace gradrig::emulator {

GRADRIG_HINT(cudaCtxResetPersistingL2Cache)
GRADRIG_HINT(cudaDeviceSetCacheConfig)
GRADRIG_HINT(cudaDeviceSetLimit)
GRADRIG_HINT(cudaDeviceSetSharedMemConfig)
GRADRIG_HINT(cudaFuncSetCacheConfig)
GRADRIG_HINT(cudaFuncSetSharedMemConfig)
GRADRIG_HINT(cudaInitDevice)
GRADRIG_HINT(cudaMemAdvise)
GRADRIG_HINT(cudaMemPoolSetAttribute)
GRADRIG_HINT(cudaMemPoolTrimTo)
GRADRIG_HINT(cudaMemPrefetchAsync)
GRADRIG_HINT(cudaProfilerStart)
GRADRIG_HINT(cudaProfilerStop)
GRADRIG_HINT(cudaSetDeviceFlags)
GRADRIG_HINT(cudaStreamAttachMemAsync)
GRADRIG_HINT(cudaStreamSetAttribute)
GRADRIG_HINT(cudaThreadExchangeStreamCaptureMode)

inline const char* cudaGetErrorName(cudaError_t error) {
  return error == cudaSuccess ? "cudaSuccess" : cudaGetErrorString(error);
}

inline cudaError_t cudaRuntimeGetVersion(int* version) {
  *version = CUDART_VERSION;
  return cudaSuccess;
}
inline cudaError_t cudaDriverGetVersion(int* version) { return cudaRuntimeGetVersion(version); }

GRADRIG_CALL cudaThreadSynchronize() { return cudaDeviceSynchronize(); }

inline cudaError_t cudaDeviceGetPCIBusId(char* text, int size, int device) {
  snprintf(text, size, "0000:%02X:00.0", device + 1);
  return cudaSuccess;
}

GRADRIG_CALL cudaDeviceGetP2PAttribute(int* value, cudaDeviceP2PAttr attribute, int from, int to) {
  const cudaError_t error = cudaDeviceCanAccessPeer(value, from, to);
  *value = attribute == cudaDevP2PAttrPerformanceRank ? 0 : *value;
  return error;
}

inline cudaError_t cudaMemGetInfo(std::size_t* free, std::size_t* total) {
  cudaDeviceProp properties;
  const cudaError_t error = cudaGetDeviceProperties(&properties, 0);
  *free = *total = properties.totalGlobalMem;
  return error;
}

template <builtins::Function T>
GRADRIG_CALL cudaLaunchKernel(T* kernel, dim3 grid, dim3 block, void** arguments,
                              std::size_t shared_bytes = 0, cudaStream_t stream = nullptr) {
  return cudaLaunchKernel(builtins::untyped(kernel), grid, block, arguments, shared_bytes, stream);
}
template <builtins::Function T>
GRADRIG_CALL cudaLaunchCooperativeKernel(T* kernel, dim3 grid, dim3 block, void** arguments,
                                         std::size_t shared_bytes = 0,
                                         cudaStream_t stream = nullptr) {
  return cudaLaunchCooperativeKernel(builtins::untyped(kernel), grid, block, arguments,
                                     shared_bytes, stream);
}
template <typename... Parameters>
GRADRIG_CALL cudaLaunchKernelEx(const cudaLaunchConfig_t* configuration,
                                void (*kernel)(Parameters...),
                                std::type_identity_t<Parameters>... arguments) {
  void* addresses[] = {&arguments..., nullptr};  // NOLINT(*-avoid-c-arrays)
  return cudaLaunchKernelExC(configuration, builtins::untyped(kernel), addresses);
}
template <builtins::Function T>
GRADRIG_CALL cudaFuncSetAttribute(T* kernel, cudaFuncAttribute attribute, int value) {
  return cudaFuncSetAttribute(builtins::untyped(kernel), attribute, value);
}
template <builtins::Function T>
GRADRIG_CALL cudaFuncGetAttributes(cudaFuncAttributes* attributes, T* kernel) {
  return cudaFuncGetAttributes(attributes, builtins::untyped(kernel));
}

template <builtins::Function T>
GRADRIG_CALL cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, T* kernel, int threads,
                                                           std::size_t shared_bytes) {
  return cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks, builtins::untyped(kernel), threads,
                                                       shared_bytes);
}
template <typename T>
GRADRIG_CALL cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, T kernel,
                                                                    int threads,
                                                                    std::size_t shared_bytes,
                                                                    unsigned) {
  return cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks, kernel, threads, shared_bytes);
}
template <typename T, typename SharedBytes>
GRADRIG_CALL cudaOccupancyMaxPotentialBlockSizeVariableSMem(int* blocks, int* threads, T kernel,
                                                            SharedBytes shared_bytes,
                                                            int most_threads = 0) {
  cudaFuncAttributes attributes{};
  int processors = 0;
  cudaFuncGetAttributes(&attributes, builtins::untyped(kernel));
  cudaDeviceGetAttribute(&processors, cudaDevAttrMultiProcessorCount, 0);
  *threads = min(attributes.maxThreadsPerBlock, builtins::most_threads(most_threads));
  while (*threads > warpSize &&
         std::cmp_greater(shared_bytes(*threads), attributes.maxDynamicSharedSizeBytes)) {
    *threads -= warpSize;
  }
  const cudaError_t error = cudaOccupancyMaxActiveBlocksPerMultiprocessor(
      blocks, builtins::untyped(kernel), *threads, shared_bytes(*threads));
  *blocks *= processors;
  return error;
}
template <typename T>
GRADRIG_CALL cudaOccupancyMaxPotentialBlockSize(int* blocks, int* threads, T kernel,
                                                std::size_t shared_bytes = 0,
                                                int most_threads = 0) {
  return cudaOccupancyMaxPotentialBlockSizeVariableSMem(
      blocks, threads, kernel, [=](int) { return shared_bytes; }, most_threads);
}

template <typename T>
GRADRIG_CALL cudaMalloc(T** pointer, std::size_t bytes) {
  return cudaMalloc(builtins::untyped(pointer), bytes);
}
template <typename T>
GRADRIG_CALL cudaMallocAsync(T** pointer, std::size_t bytes, cudaStream_t stream) {
  return cudaMallocAsync(builtins::untyped(pointer), bytes, stream);
}
template <typename T>
GRADRIG_CALL cudaMallocAsync(T** pointer, std::size_t bytes, cudaMemPool_t, cudaStream_t stream) {
  return cudaMallocAsync(pointer, bytes, stream);
}
template <typename T>
GRADRIG_CALL cudaMallocFromPoolAsync(T** pointer, std::size_t bytes, cudaMemPool_t,
                                     cudaStream_t stream) {
  return cudaMallocAsync(pointer, bytes, stream);
}
GRADRIG_CALL cudaDeviceGetMemPool(cudaMemPool_t* pool, int device) {
  return cudaDeviceGetDefaultMemPool(pool, device);
}
template <typename T>
GRADRIG_CALL cudaMallocManaged(T** pointer, std::size_t bytes, unsigned = 0) {
  return cudaMallocManaged(builtins::untyped(pointer), bytes);
}
template <typename T>
GRADRIG_CALL cudaMallocHost(T** pointer, std::size_t bytes, unsigned = 0) {
  return cudaMallocHost(builtins::untyped(pointer), bytes);
}
template <typename T>
GRADRIG_CALL cudaHostAlloc(T** pointer, std::size_t bytes, unsigned) {
  return cudaMallocHost(pointer, bytes);
}
template <typename T>
GRADRIG_CALL cudaMallocPitch(T** pointer, std::size_t* pitch, std::size_t width, std::size_t rows) {
  *pitch = (width + 511) / 512 * 512;
  return cudaMalloc(pointer, *pitch * rows);
}

template <typename T>
cudaError_t cudaHostGetDevicePointer(T** on_device, void* on_host, unsigned) {
  *on_device = static_cast<T*>(on_host);
  return cudaSuccess;
}

GRADRIG_CALL cudaMemcpyPeerAsync(void* to, int, const void* from, int, std::size_t bytes,
                                 cudaStream_t stream = nullptr) {
  return cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToDevice, stream);
}
GRADRIG_CALL cudaMemcpyPeer(void* to, int, const void* from, int, std::size_t bytes) {
  return cudaMemcpy(to, from, bytes, cudaMemcpyDeviceToDevice);
}
GRADRIG_CALL cudaMemcpy2DAsync(void* to, std::size_t to_pitch, const void* from,
                               std::size_t from_pitch, std::size_t width, std::size_t rows,
                               cudaMemcpyKind kind, cudaStream_t stream = nullptr) {
  return builtins::for_each_row(rows, [&](std::size_t row) GRADRIG_INLINED {
    return cudaMemcpyAsync(static_cast<char*>(to) + (row * to_pitch),
                           static_cast<const char*>(from) + (row * from_pitch), width, kind,
                           stream);
  });
}
GRADRIG_CALL cudaMemcpy2D(void* to, std::size_t to_pitch, const void* from, std::size_t from_pitch,
                          std::size_t width, std::size_t rows, cudaMemcpyKind kind) {
  return builtins::for_each_row(rows, [&](std::size_t row) GRADRIG_INLINED {
    return cudaMemcpy(static_cast<char*>(to) + (row * to_pitch),
                      static_cast<const char*>(from) + (row * from_pitch), width, kind);
  });
}
GRADRIG_CALL cudaMemset2DAsync(void* to, std::size_t pitch, int value, std::size_t width,
                               std::size_t rows, cudaStream_t stream = nullptr) {
  return builtins::for_each_row(rows, [&](std::size_t row) GRADRIG_INLINED {
    return cudaMemsetAsync(static_cast<char*>(to) + (row * pitch), value, width, stream);
  });
}
GRADRIG_CALL cudaMemset2D(void* to, std::size_t pitch, int value, std::size_t width,
                          std::size_t rows) {
  return cudaMemset2DAsync(to, pitch, value, width, rows);
}

template <typename T>
GRADRIG_CALL cudaGetSymbolAddress(void** pointer, const T& symbol) {
  return cudaGetSymbolAddress(pointer, builtins::address_of(symbol));
}
template <typename T>
GRADRIG_CALL cudaGetSymbolSize(std::size_t* bytes, const T& symbol) {
  return cudaGetSymbolSize(bytes, builtins::address_of(symbol));
}
template <typename T>
GRADRIG_CALL cudaMemcpyToSymbol(const T& symbol, const void* from, std::size_t bytes,
                                std::size_t offset = 0,
                                cudaMemcpyKind kind = cudaMemcpyHostToDevice) {
  return cudaMemcpyToSymbol(builtins::address_of(symbol), from, bytes, offset, kind);
}
template <typename T>
GRADRIG_CALL cudaMemcpyFromSymbol(void* to, const T& symbol, std::size_t bytes,
                                  std::size_t offset = 0,
                                  cudaMemcpyKind kind = cudaMemcpyDeviceToHost) {
  return cudaMemcpyFromSymbol(to, builtins::address_of(symbol), bytes, offset, kind);
}
template <typename T>
GRADRIG_CALL cudaMemcpyToSymbolAsync(const T& symbol, const void* from, std::size_t bytes,
                                     std::size_t offset = 0,
                                     cudaMemcpyKind kind = cudaMemcpyHostToDevice,
                                     cudaStream_t stream = nullptr) {
  return cudaMemcpyToSymbolAsync(builtins::address_of(symbol), from, bytes, offset, kind, stream);
}
template <typename T>
GRADRIG_CALL cudaMemcpyFromSymbolAsync(void* to, const T& symbol, std::size_t bytes,
                                       std::size_t offset = 0,
                                       cudaMemcpyKind kind = cudaMemcpyDeviceToHost,
                                       cudaStream_t stream = nullptr) {
  return cudaMemcpyFromSymbolAsync(to, builtins::address_of(symbol), bytes, offset, kind, stream);
}

GRADRIG_CALL cudaStreamCreate(cudaStream_t* stream) { return cudaStreamCreateWithFlags(stream, 0); }
GRADRIG_CALL cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned flags, int) {
  return cudaStreamCreateWithFlags(stream, flags);
}
inline cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  least == nullptr ? void() : void(*least = 0);
  greatest == nullptr ? void() : void(*greatest = -5);
  return cudaSuccess;
}
inline cudaError_t cudaStreamIsCapturing(cudaStream_t, cudaStreamCaptureStatus* status) {
  *status = cudaStreamCaptureStatusNone;
  return cudaSuccess;
}

GRADRIG_CALL cudaEventCreate(cudaEvent_t* event, unsigned flags = 0) {
  return cudaEventCreateWithFlags(event, flags);
}
GRADRIG_CALL cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream = nullptr,
                                      unsigned = 0) {
  return cudaEventRecord(event, stream);
}
/// The emulator has no time, so this is always 1 ms.
inline cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t, cudaEvent_t) {
  *milliseconds = 1;
  return cudaSuccess;
}

// A kernel always starts after the one before it has ended.
inline void cudaGridDependencySynchronize() {}
inline void cudaTriggerProgrammaticLaunchCompletion() {}

}  // namespace gradrig::emulator

#undef GRADRIG_CALL
#undef GRADRIG_INLINED
