#pragma once

#include <functional>
#include <gradrig/cuda.hpp>
#include <gradrig/device.hpp>
#include <gradrig/state.hpp>
#include <memory>
#include <string>

namespace gradrig::gpu {

/// Owns a handle of one of NVIDIA's libraries.
template <typename Handle, auto Destroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>,
                              std::integral_constant<decltype(Destroy), Destroy>>;

/// A stream on a GPU, with its cuBLAS handle. Each rank has one, and all its work is queued there.
class StreamContext final : public GpuDevice {
 public:
  explicit StreamContext(int device);
  StreamContext(const StreamContext&) = delete;
  StreamContext& operator=(const StreamContext&) = delete;
  ~StreamContext() override;

  /// The context behind a GPU hook's device.
  static StreamContext& of(Device& device) { return dynamic_cast<StreamContext&>(device); }

  void make_current() const { check(cudaSetDevice(device_)); }
  [[nodiscard]] int device() const { return device_; }
  [[nodiscard]] cudaStream_t stream() const override { return stream_.get(); }
  cublasHandle_t blas() override;

  Tensor allocate(DType dtype, std::int64_t size) override;
  void zero(const Tensor& tensor) override;

  /// Room for `count` of T, with undefined values. It lasts until the name is asked for again, so
  /// nothing in it survives a `co_await`.
  template <typename T>
  T* workspace(const std::string& name, std::int64_t count) {
    Tensor& bytes = workspaces_[name];
    if (const auto size = static_cast<std::int64_t>(count * sizeof(T)); bytes.size() < size) {
      bytes = allocate(DType::uint8, size);
    }
    return static_cast<T*>(bytes.data());
  }

  /// Later work here waits for all that has been queued on `other` so far.
  void wait_for(const StreamContext& other) const;

  /// Waits on the host. It polls, because a failed collective may never finish: `watchdog` is
  /// called with the seconds waited so far, and throws to give up.
  void synchronize() const;
  void set_watchdog(std::function<void(double seconds)> watchdog) {
    watchdog_ = std::move(watchdog);
  }

 private:
  void copy_bytes(const Tensor& to, const Tensor& from) override;

  int device_;
  Owned<cudaStream_t, &cudaStreamDestroy> stream_;
  Owned<cudaEvent_t, &cudaEventDestroy> event_;
  Owned<cublasHandle_t, &cublasDestroy> blas_;
  std::function<void(double)> watchdog_;
  ByName<Tensor> workspaces_;
};

}  // namespace gradrig::gpu
