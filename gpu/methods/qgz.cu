#include <algorithm>

#include "gpu/codecs/quantiser.cuh"
#include "gpu/method.hpp"

namespace gradrig::gpu {
namespace {

struct QgzRule {
  static constexpr std::int64_t kScaleBytes = kScalarBytes;
  std::int64_t length;
  int bits;
  float half;

  QgzRule(const Options& options, const Chunk& chunk)
      : length(divide_up(chunk.sides[0] * chunk.columns,
                         std::max<std::int64_t>(std::ranges::max(chunk.sides), chunk.ranks))),
        bits(options.choice("bits") == "8" ? 8 : 4),
        half(bits == 8 ? 128 : 8) {}

  __device__ void begin(const Moments& block, std::uint8_t* scalars) const {
    const float step = isfinite(block.squares) ? block.peak() / half : INFINITY;
    put_scalar(scalars, 0, step >= 0x1p-126F ? step : 1.0F);
  }
  [[nodiscard]] __device__ float code(Scalars scalars, float x, double /*uniform*/) const {
    const float inverse = 1 / scalar_at(scalars, 0);
    return inverse > 0 ? fminf(rintf(x * inverse), half - 1) : 0;
  }
  [[nodiscard]] __device__ float value(Scalars scalars, std::uint32_t code) const {
    return signed_value(code, bits) * scalar_at(scalars, 0);
  }
};

}  // namespace
}  // namespace gradrig::gpu

namespace gradrig {

void register_qgz(std::vector<DeviceMethod>& all) {
  all.push_back({"qgz", make_codec<gpu::Quantiser<gpu::QgzRule>>});
}

}  // namespace gradrig
