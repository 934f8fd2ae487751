// The interface for GPU code. It includes the same headers from NVIDIA or from the emulator.
#pragma once

#include <cublas_v2.h>
#include <cuda_runtime.h>

#include <gradrig/device.hpp>
#include <gradrig/error.hpp>
#include <stdexcept>
#include <string>

namespace gradrig::gpu {

inline constexpr int kWarp = 32;

/// A rank's device on a GPU back end. Its collectives and copies are ordered on this stream.
class GpuDevice : public Device {
 public:
  static GpuDevice& of(Device& device) { return dynamic_cast<GpuDevice&>(device); }

  [[nodiscard]] virtual cudaStream_t stream() const = 0;
  /// The handle is already bound to the stream.
  virtual cublasHandle_t blas() = 0;
};

inline constexpr const char* kOutOfMemory =
    "the GPU is out of memory; use fewer ranks or a smaller model";

/// Each throws unless the call succeeded: MachineError if the machine is to blame.
inline void check(cudaError_t error) {
  if (error == cudaSuccess) {
    return;
  }
  cudaGetLastError();  // Clear the error, or the next launch would report it.
  if (error == cudaErrorMemoryAllocation) {
    throw MachineError(kOutOfMemory);
  }
  if (error == cudaErrorNoKernelImageForDevice || error == cudaErrorUnsupportedPtxVersion ||
      error == cudaErrorDevicesUnavailable) {
    throw MachineError(std::string("this GPU cannot run the kernels (") +
                       cudaGetErrorString(error) + ")");
  }
  throw std::runtime_error(std::string("CUDA: ") + cudaGetErrorString(error));
}

inline void check(cublasStatus_t status) {
  if (status == CUBLAS_STATUS_ALLOC_FAILED) {
    throw MachineError(kOutOfMemory);
  }
  if (status != CUBLAS_STATUS_SUCCESS) {
    throw std::runtime_error(std::string("cuBLAS: ") + cublasGetStatusString(status));
  }
}

}  // namespace gradrig::gpu
