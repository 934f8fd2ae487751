#include <bit>

#include "gpu/codecs/fp8.cuh"
#include "gpu/codecs/quantiser.cuh"
#include "gpu/method.hpp"

namespace gradrig::gpu {
namespace {

/// A scale byte is a float's exponent field, except that 0 stands for 2^-127 and 255 for NaN.
struct MxRule {
  static constexpr std::int64_t kScaleBytes = 1;
  std::int64_t length = 32;
  int bits = 8;
  bool e5m2;
  bool rounds_up;
  float largest;

  MxRule(const Options& options, const Chunk& /*chunk*/)
      : e5m2(options.choice("format") == "e5m2"),
        rounds_up(options.choice("scale") == "rceil"),
        largest(e5m2 ? 57'344 : 448) {}

  __device__ void begin(const Moments& block, std::uint8_t* scale) const {
    const auto field = [](float value) { return std::bit_cast<std::int32_t>(value) >> 23; };
    const float step = block.peak() * (1 / largest);
    const int up = step > 0x1p-127F ? (std::bit_cast<std::int32_t>(step) + 0x7F'FFFF) >> 23 : 0;
    const int down = field(block.peak()) - field(largest) + 127;
    const int finite = rounds_up ? up : max(down, 0);
    *scale = static_cast<std::uint8_t>(isfinite(block.squares) ? finite : 255);
  }
  [[nodiscard]] __device__ std::uint32_t code(Scalars scale, float x, double /*uniform*/) const {
    return *scale == 255 ? 0 : to_fp8(fmaxf(-largest, fminf(x / power(scale), largest)), e5m2);
  }
  [[nodiscard]] __device__ float value(Scalars scale, std::uint32_t code) const {
    // Infinity times the code of zero gives the NaN.
    return from_fp8(code, e5m2) * power(scale);
  }
  static __device__ float power(Scalars scale) {
    return *scale == 0 ? 0x1p-127F : std::bit_cast<float>(std::uint32_t{*scale} << 23U);
  }
};

}  // namespace
}  // namespace gradrig::gpu

namespace gradrig {

void register_mxfp8(std::vector<DeviceMethod>& all) {
  all.push_back({"mxfp8", make_codec<gpu::Quantiser<gpu::MxRule>>});
}

}  // namespace gradrig
