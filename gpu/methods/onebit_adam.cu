// The collective of 1-bit Adam.
#include "gpu/codecs/quantiser.cuh"
#include "gpu/method.hpp"

namespace gradrig::gpu {
namespace {

struct RmsSignRule : MeasuredRule {
  static constexpr std::int64_t kScaleBytes = kScalarBytes;
  std::int64_t length;
  int bits = 1;
  const float* scale;

  RmsSignRule(const Options& /*options*/, const Chunk& chunk)
      : length(chunk.size), scale(floats_of(chunk.own_scale)) {}

  __device__ void begin(std::uint8_t* scalars) const { put_scalar(scalars, 0, *scale); }
  static __device__ bool code(Scalars /*scalars*/, float x, double /*uniform*/) { return x < 0; }
  static __device__ float value(Scalars scalars, std::uint32_t negative) {
    return negative == 0 ? scalar_at(scalars, 0) : -scalar_at(scalars, 0);
  }
};

__global__ void rms_kernel(float* scale, const Moments* all) {
  *scale = static_cast<float>(sqrt(all->squares / static_cast<double>(all->count)));
}

class RmsSigns final : public Quantiser<RmsSignRule> {
 public:
  using Quantiser::Quantiser;

  void measure(const Chunk& chunk, const Tensor& values) override {
    launch(rms_kernel, 1, 1, context().stream(), floats_of(chunk.own_scale),
           moments_of(context(), values, Groups::blocks(chunk.size, chunk.size)));
  }
};

}  // namespace
}  // namespace gradrig::gpu

namespace gradrig {

void register_onebit_adam(std::vector<DeviceMethod>& all) {
  all.push_back({"two-stage-sign", make_codec<gpu::RmsSigns>});
}

}  // namespace gradrig
