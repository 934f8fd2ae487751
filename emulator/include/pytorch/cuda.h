// `c10::cuda` and `at::cuda`, on the virtual GPUs. A stream's handle is its id, as in Python.
#pragma once

#include <ATen/Context.h>
#include <c10/core/DeviceGuard.h>
#include <c10/core/StreamGuard.h>
#include <cublasLt.h>
#include <cuda.h>

#include <map>

#define C10_CUDA_API
#define TORCH_CUDA_CPP_API
#define TORCH_CUDA_CU_API
#define C10_COMPILE_TIME_MAX_GPUS 64
#define C10_CUDA_CHECK(call)                                             \
  do {                                                                   \
    const cudaError_t gradrig_error = (call);                            \
    TORCH_CHECK(gradrig_error == cudaSuccess,                            \
                "CUDA error: ", cudaGetErrorString(cudaGetLastError())); \
  } while (false)
#define C10_CUDA_CHECK_WARN(call) void(call)
#define C10_CUDA_IGNORE_ERROR(call) void(((call), cudaGetLastError()))
#define C10_CUDA_KERNEL_LAUNCH_CHECK() C10_CUDA_CHECK(cudaPeekAtLastError())
#define AT_CUDA_CHECK C10_CUDA_CHECK
#define TORCH_CUDABLAS_CHECK(call) \
  TORCH_CHECK((call) == CUBLAS_STATUS_SUCCESS, "CUDA error in " #call)

// Hide these symbols, since a CUDA build of PyTorch has real ones with the same names.
#pragma GCC visibility push(hidden)
// NOLINTBEGIN(readability-identifier-naming, google-explicit-constructor): as in PyTorch

namespace c10::cuda {

inline DeviceIndex device_count() { return impl::VirtualGuardImpl(kCUDA).deviceCount(); }
inline DeviceIndex current_device() { return impl::VirtualGuardImpl(kCUDA).getDevice().index(); }
inline void set_device(DeviceIndex index) { C10_CUDA_CHECK(cudaSetDevice(index)); }
inline void device_synchronize() { C10_CUDA_CHECK(cudaDeviceSynchronize()); }
inline cudaError_t GetDevice(DeviceIndex* index) {
  *index = current_device();
  return cudaSuccess;
}
inline cudaError_t SetDevice(DeviceIndex index) { return cudaSetDevice(index); }

class CUDAStream {
 public:
  explicit CUDAStream(Stream stream) : stream_(stream) {}

  [[nodiscard]] cudaStream_t stream() const { return reinterpret_cast<cudaStream_t>(id()); }
  operator cudaStream_t() const { return stream(); }
  [[nodiscard]] Stream unwrap() const { return stream_; }
  operator Stream() const { return stream_; }
  bool operator==(const CUDAStream&) const = default;

  [[nodiscard]] StreamId id() const { return stream_.id(); }
  [[nodiscard]] Device device() const { return stream_.device(); }
  [[nodiscard]] DeviceIndex device_index() const { return stream_.device_index(); }
  [[nodiscard]] bool query() const { return stream_.query(); }
  void synchronize() const { stream_.synchronize(); }

 private:
  Stream stream_;
};

inline CUDAStream getCurrentCUDAStream(DeviceIndex index = -1) {
  return CUDAStream(impl::VirtualGuardImpl(kCUDA).getStream({kCUDA, index}));
}
inline CUDAStream getDefaultCUDAStream(DeviceIndex index = -1) {
  return CUDAStream(impl::VirtualGuardImpl(kCUDA).getDefaultStream({kCUDA, index}));
}
inline CUDAStream getStreamFromPool(bool is_urgent = false, DeviceIndex index = -1) {
  return CUDAStream(impl::VirtualGuardImpl(kCUDA).getNewStream({kCUDA, index}, is_urgent ? -1 : 0));
}
inline CUDAStream getStreamFromExternal(cudaStream_t stream, DeviceIndex index) {
  return CUDAStream(Stream(Stream::UNSAFE, {kCUDA, index}, reinterpret_cast<StreamId>(stream)));
}
inline void setCurrentCUDAStream(CUDAStream stream) {
  impl::VirtualGuardImpl(kCUDA).exchangeStream(stream);
}

struct CUDAGuard : DeviceGuard {
  explicit CUDAGuard(Device device) : DeviceGuard(device) { TORCH_CHECK(device.is_cuda()); }
  explicit CUDAGuard(DeviceIndex index) : DeviceGuard({kCUDA, index}) {}
  void set_device(Device device) { reset_device(device); }
};

struct OptionalCUDAGuard : OptionalDeviceGuard {
  OptionalCUDAGuard() = default;
  explicit OptionalCUDAGuard(std::optional<Device> device) : OptionalDeviceGuard(device) {}
  explicit OptionalCUDAGuard(std::optional<DeviceIndex> index)
      : OptionalDeviceGuard(index ? std::optional(Device(kCUDA, *index)) : std::nullopt) {}
  void set_device(Device device) { reset_device(device); }
  void set_index(DeviceIndex index) { reset_device({kCUDA, index}); }
};

using CUDAStreamGuard = StreamGuard;
using OptionalCUDAStreamGuard = OptionalStreamGuard;

class CUDAEvent {
 public:
  CUDAEvent(unsigned /*flags*/ = 0) {}

  void record(const CUDAStream& stream = getCurrentCUDAStream()) { event_.record(stream); }
  void block(const CUDAStream& stream) const { event_.block(stream); }
  void synchronize() const { event_.synchronize(); }
  [[nodiscard]] bool query() const { return event_.query(); }

 private:
  Event event_{kCUDA};
};

enum class CaptureStatus : std::uint8_t { None, Active, Invalidated };
inline CaptureStatus currentStreamCaptureStatusMayInitCtx() { return CaptureStatus::None; }

namespace CUDACachingAllocator {

inline Allocator* get() { return GetAllocator(kCUDA); }
inline void recordStream(const DataPtr& data, CUDAStream stream) {
  impl::VirtualGuardImpl(kCUDA).recordDataPtrOnStream(data, stream);
}
inline void emptyCache() {}

}  // namespace CUDACachingAllocator
}  // namespace c10::cuda

namespace at {

struct PhiloxCudaState {
  std::uint64_t seed = 0;
  std::uint64_t offset = 0;
};

/// A view of one of the virtual GPU's generators.
struct CUDAGeneratorImpl : c10::GeneratorImpl {
  static c10::DeviceType device_type() { return kCUDA; }

  std::pair<std::uint64_t, std::uint64_t> philox_engine_inputs(std::uint64_t increment) {
    const std::uint64_t offset = get_offset();
    set_offset(offset + ((increment + 3) / 4 * 4));
    return {current_seed(), offset};
  }
  PhiloxCudaState philox_cuda_state(std::uint64_t increment) {
    const auto [seed, offset] = philox_engine_inputs(increment);
    return {seed, offset};
  }
};

namespace cuda {

using namespace c10::cuda;  // NOLINT(google-build-using-namespace)

inline std::int64_t getNumGPUs() { return device_count(); }
inline bool is_available() { return true; }
inline int warp_size() { return warpSize; }
inline CaptureStatus currentStreamCaptureStatus() { return CaptureStatus::None; }
inline c10::Allocator* getCUDADeviceAllocator() { return CUDACachingAllocator::get(); }

inline cudaDeviceProp* getDeviceProperties(c10::DeviceIndex /*index*/) {
  static cudaDeviceProp properties;
  C10_CUDA_CHECK(cudaGetDeviceProperties(&properties, 0));
  return &properties;
}
inline cudaDeviceProp* getCurrentDeviceProperties() { return getDeviceProperties(0); }

inline cublasHandle_t getCurrentCUDABlasHandle() {
  static std::map<int, cublasHandle_t> handles;
  cublasHandle_t& handle = handles[current_device()];
  if (handle == nullptr) {
    cublasCreate(&handle);
  }
  cublasSetStream(handle, getCurrentCUDAStream());
  return handle;
}

namespace detail {
inline const Generator& getDefaultCUDAGenerator(DeviceIndex index = -1) {
  return globalContext().defaultGenerator({kCUDA, index});
}
}  // namespace detail

namespace philox {
inline std::tuple<std::uint64_t, std::uint64_t> unpack(PhiloxCudaState state) {
  return {state.seed, state.offset};
}
}  // namespace philox

}  // namespace cuda
}  // namespace at

// NOLINTEND(readability-identifier-naming, google-explicit-constructor)
#pragma GCC visibility pop
