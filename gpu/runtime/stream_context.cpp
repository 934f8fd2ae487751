#include "gpu/runtime/stream_context.hpp"

#include <chrono>
#include <gradrig/error.hpp>
#include <thread>

#include "gpu/runtime/watchdog.hpp"

namespace gradrig::gpu {

namespace {

/// Runs clean-up on `device`, whichever device is current. Errors cannot be reported.
template <typename Action>
void on_device(int device, const Action& action) {
  int current = 0;
  cudaGetDevice(&current);
  cudaSetDevice(device);
  action();
  cudaSetDevice(current);
}

}  // namespace

StreamContext::StreamContext(int device) : device_(device) {
  make_current();
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  stream_.reset(stream);
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
  event_.reset(event);
}

StreamContext::~StreamContext() {
  on_device(device_, [&] { blas_.reset(); });
}

cublasHandle_t StreamContext::blas() {
  if (!blas_) {
    cublasHandle_t handle = nullptr;
    if (const cublasStatus_t status = cublasCreate(&handle); status != CUBLAS_STATUS_SUCCESS) {
      throw MachineError(std::string("cuBLAS cannot start: ") + cublasGetStatusString(status));
    }
    blas_.reset(handle);
    check(cublasSetStream(handle, stream()));
    check(cublasSetMathMode(handle, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION));
  }
  return blas_.get();
}

Tensor StreamContext::allocate(DType dtype, std::int64_t size) {
  void* memory = nullptr;
  check(cudaMalloc(&memory, size * traits(dtype).bytes));
  // cudaFree waits for the device, so a tensor may be dropped while work on it is still queued.
  const auto release = [device = device_](std::byte* pointer) {
    on_device(device, [&] { watched("cudaFree", [&] { return cudaFree(pointer); }); });
  };
  return {{static_cast<std::byte*>(memory), release}, dtype, size, Tensor::Place::device};
}

void StreamContext::zero(const Tensor& tensor) {
  if (!tensor.empty()) {
    check(cudaMemsetAsync(tensor.data(), 0, tensor.bytes(), stream()));
  }
}

void StreamContext::copy_bytes(const Tensor& to, const Tensor& from) {
  // A copy to or from pageable memory may block behind a collective, out of the watchdog's sight.
  if (to.on_host() || (from.on_host() && watchdog_)) {
    synchronize();
  }
  if (to.on_host()) {
    check(cudaMemcpyAsync(to.data(), from.data(), to.bytes(), cudaMemcpyDeviceToHost, stream()));
    synchronize();
  } else {
    check(cudaMemcpyAsync(to.data(), from.data(), to.bytes(),
                          from.on_host() ? cudaMemcpyHostToDevice : cudaMemcpyDeviceToDevice,
                          stream()));
  }
}

void StreamContext::wait_for(const StreamContext& other) const {
  check(cudaEventRecord(other.event_.get(), other.stream()));
  check(cudaStreamWaitEvent(stream(), other.event_.get()));
}

void StreamContext::synchronize() const {
  const auto start = std::chrono::steady_clock::now();
  cudaError_t status = cudaStreamQuery(stream());
  for (; status == cudaErrorNotReady; status = cudaStreamQuery(stream())) {
    if (watchdog_) {
      watchdog_(std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
    }
    std::this_thread::yield();
  }
  check(status);
}

}  // namespace gradrig::gpu
