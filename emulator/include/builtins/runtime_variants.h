// The runtime's calls that come down to another, or to nothing. cuda_runtime.h includes this.
#pragma once

namespace gradrig::builtins {

/// Raises the limit of 48 KiB, for every kernel alike.
GRADRIG_EMULATOR_API cudaError_t allow_dynamic_shared_memory(int bytes);

GRADRIG_EMULATOR_API cudaStream_t per_thread_stream();

template <typename T>
void** untyped(T** pointer) {
  return reinterpret_cast<void**>(const_cast<std::remove_cv_t<T>**>(pointer));
}

template <typename T>
char* address_of(const T& symbol) {
  return &const_cast<char&>(reinterpret_cast<const volatile char&>(symbol));
}

}  // namespace gradrig::builtins

// A finding must name the caller's line, also in host code, where little is inlined.
#define GRADRIG_CALL __attribute__((always_inline)) inline cudaError_t

namespace gradrig::emulator {

inline const char* cudaGetErrorName(cudaError_t error) {
  return error == cudaSuccess ? "cudaSuccess" : cudaGetErrorString(error);
}

inline cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int /*device*/) {
  *properties = {};
  return cudaSuccess;
}

inline cudaError_t cudaMemGetInfo(std::size_t* free, std::size_t* total) {
  *free = *total = cudaDeviceProp().totalGlobalMem;
  return cudaSuccess;
}

template <typename Kernel>
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, Kernel, int threads,
                                                          std::size_t) {
  *blocks = min(32, cudaDeviceProp().maxThreadsPerMultiProcessor / threads);
  return cudaSuccess;
}

template <typename Kernel>
GRADRIG_CALL cudaFuncSetAttribute(Kernel, cudaFuncAttribute attribute, int value) {
  return attribute == cudaFuncAttributeMaxDynamicSharedMemorySize
             ? builtins::allow_dynamic_shared_memory(value)
             : cudaSuccess;
}

template <typename... Arguments>
cudaError_t cudaMemPrefetchAsync(const void*, Arguments...) {
  return cudaSuccess;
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
cudaError_t cudaHostGetDevicePointer(T** on_device, void* on_host, unsigned) {
  *on_device = static_cast<T*>(on_host);
  return cudaSuccess;
}

template <typename T>
cudaError_t cudaGetSymbolAddress(void** pointer, const T& symbol) {
  *pointer = builtins::address_of(symbol);
  return cudaSuccess;
}

template <typename T>
GRADRIG_CALL cudaMemcpyToSymbol(const T& symbol, const void* from, std::size_t bytes,
                                std::size_t offset = 0,
                                cudaMemcpyKind kind = cudaMemcpyHostToDevice) {
  return cudaMemcpy(builtins::address_of(symbol) + offset, from, bytes, kind);
}
template <typename T>
GRADRIG_CALL cudaMemcpyFromSymbol(void* to, const T& symbol, std::size_t bytes,
                                  std::size_t offset = 0,
                                  cudaMemcpyKind kind = cudaMemcpyDeviceToHost) {
  return cudaMemcpy(to, builtins::address_of(symbol) + offset, bytes, kind);
}
template <typename T>
GRADRIG_CALL cudaMemcpyToSymbolAsync(const T& symbol, const void* from, std::size_t bytes,
                                     std::size_t offset = 0,
                                     cudaMemcpyKind kind = cudaMemcpyHostToDevice,
                                     cudaStream_t stream = nullptr) {
  return cudaMemcpyAsync(builtins::address_of(symbol) + offset, from, bytes, kind, stream);
}
template <typename T>
GRADRIG_CALL cudaMemcpyFromSymbolAsync(void* to, const T& symbol, std::size_t bytes,
                                       std::size_t offset = 0,
                                       cudaMemcpyKind kind = cudaMemcpyDeviceToHost,
                                       cudaStream_t stream = nullptr) {
  return cudaMemcpyAsync(to, builtins::address_of(symbol) + offset, bytes, kind, stream);
}

GRADRIG_CALL cudaDeviceReset() { return cudaDeviceSynchronize(); }
GRADRIG_CALL cudaStreamCreate(cudaStream_t* stream) { return cudaStreamCreateWithFlags(stream, 0); }
GRADRIG_CALL cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned flags, int) {
  return cudaStreamCreateWithFlags(stream, flags);
}
GRADRIG_CALL cudaEventCreate(cudaEvent_t* event, unsigned flags = 0) {
  return cudaEventCreateWithFlags(event, flags);
}
GRADRIG_CALL cudaEventQuery(cudaEvent_t event) { return cudaEventSynchronize(event); }

/// The emulator has no time, so this is always 1 ms.
inline cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t, cudaEvent_t) {
  *milliseconds = 1;
  return cudaSuccess;
}

}  // namespace gradrig::emulator

#undef GRADRIG_CALL
