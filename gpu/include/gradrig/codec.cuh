// Helpers for writing a codec's kernels.
#pragma once

#include <gradrig/codec.hpp>
#include <gradrig/elements.cuh>
#include <gradrig/wire.hpp>

namespace gradrig::gpu {

inline float* floats_of(const Tensor& values) { return static_cast<float*>(values.data()); }

/// Eight codes fill whole bytes, so threads that write eight each share no byte. Launch the kernel
/// with `divide_up(size, kCodesPerThread)` threads.
inline constexpr int kCodesPerThread = 8;

/// Writes this thread's codes: `code(i)` for each of its indices below `size`.
template <typename Code>
__device__ void put_own_codes(std::uint8_t* codes, int bits, std::int64_t size, Code code) {
  const std::int64_t first = kCodesPerThread * element_index();
  if (first < size) {
    CodeWriter writer(codes + (element_index() * bits), bits);
    for (std::int64_t i = first; i < first + kCodesPerThread && i < size; ++i) {
      writer.put(static_cast<std::int32_t>(code(i)));
    }
  }
}

/// A codec that queues its kernels on the rank's stream.
class DeviceCodec : public Codec {
 public:
  explicit DeviceCodec(const HookSetup& setup)
      : device_(GpuDevice::of(setup.device)), options_(setup.options) {}

 protected:
  [[nodiscard]] GpuDevice& device() const { return device_; }
  [[nodiscard]] const Options& options() const { return options_; }

  /// Launches `kernel(count, arguments...)` with a thread for each of `count`.
  template <typename Kernel, typename... Arguments>
  void run(Kernel kernel, std::int64_t count, Arguments... arguments) const {
    launch_per_element(kernel, count, device_.stream(), arguments...);
  }

 private:
  GpuDevice& device_;
  const Options& options_;
};

}  // namespace gradrig::gpu
