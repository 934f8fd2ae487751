#include <bit>

#include "compressors/codecs/shared_options.hpp"
#include "gpu/codecs/fp8.cuh"
#include "gpu/codecs/quantiser.cuh"
#include "gpu/method.hpp"

namespace gradrig::gpu {
namespace {

__device__ float round_up_if(float value, double uniform) {
  const float below = floorf(value);
  return below + (uniform < value - below ? 1.0F : 0.0F);
}

struct QsgdRule {
  static constexpr std::int64_t kScaleBytes = kScalarBytes;
  std::int64_t length;
  int bits;
  float levels;

  QsgdRule(const Options& options, const Chunk& chunk)
      : length(block_length(options, chunk)),
        bits(qsgd_bits(options.integer("levels"))),
        levels(static_cast<float>(options.integer("levels"))) {}
  static __device__ void begin(const Moments& block, std::uint8_t* scalars) {
    put_scalar(scalars, 0, static_cast<float>(sqrt(block.squares)));
  }
  [[nodiscard]] __device__ float code(Scalars scalars, float x, double uniform) const {
    const float norm = scalar_at(scalars, 0);
    const float level =
        norm > 0 ? round_up_if(fminf(levels, (fabsf(x) / norm) * levels), uniform) : 0;
    return x < 0 ? levels - level : levels + level;
  }
  [[nodiscard]] __device__ float value(Scalars scalars, std::uint32_t code) const {
    return ((static_cast<float>(code) - levels) / levels) * scalar_at(scalars, 0);
  }
};

struct TernaryRule : MeasuredRule {
  static constexpr std::int64_t kScaleBytes = kScalarBytes;
  std::int64_t length;
  int bits = 2;
  const float* limit;
  const float* scale;

  TernaryRule(const Options& /*options*/, const Chunk& chunk)
      : length(chunk.size), limit(floats_of(chunk.own_scale)), scale(floats_of(chunk.scale)) {}
  __device__ void begin(std::uint8_t* scalars) const { put_scalar(scalars, 0, *scale); }
  [[nodiscard]] __device__ int code(Scalars /*scalars*/, float x, double uniform) const {
    if (*scale == 0 || uniform >= fminf(fabsf(x), *limit) / *scale) {
      return 0;
    }
    return x < 0 ? 2 : 1;
  }
  static __device__ float value(Scalars scalars, std::uint32_t code) {
    return static_cast<float>(static_cast<int>(code & 1U) - static_cast<int>(code >> 1U)) *
           scalar_at(scalars, 0);
  }
};

struct BlockRule : BlockCodes {
  static constexpr std::int64_t kScaleBytes = kScalarBytes;
  std::int64_t length;

  BlockRule(const Options& options, const Chunk& chunk)
      : BlockCodes(options), length(block_length(options, chunk)) {}
  __device__ void begin(const Moments& block, std::uint8_t* scalars) const {
    const float step = isfinite(block.squares) ? block.peak() / largest : INFINITY;
    put_scalar(scalars, 0, step >= kSmallestStep ? step : 0.0F);
  }
  [[nodiscard]] __device__ int code(Scalars scalars, float x, double uniform) const {
    const float step = scalar_at(scalars, 0);
    const float z = step > 0 && isfinite(step) ? fmaxf(-largest, fminf(x / step, largest)) : 0;
    if (fp8) {
      return static_cast<int>(to_fp8(z, e5m2));
    }
    return static_cast<int>(random ? round_up_if(z, uniform) : rintf(z));
  }
  [[nodiscard]] __device__ float value(Scalars scalars, std::uint32_t code) const {
    return (fp8 ? from_fp8(code, e5m2) : signed_value(code, bits)) * scalar_at(scalars, 0);
  }
};

template <bool PerChannel>
struct AffineRule {
  static constexpr std::int64_t kScaleBytes = 2 * kScalarBytes;
  std::int64_t length;
  int bits = 8;

  AffineRule(const Options& options, const Chunk& chunk)
      : length(PerChannel ? block_length(options, chunk) : chunk.size) {}
  static __device__ void begin(const Moments& block, std::uint8_t* scalars) {
    const float below = fabsf(fminf(block.least, 0));
    const float step = fmaxf((fmaxf(block.greatest, 0) + below) / 255, kSmallestAffineStep);
    put_scalar(scalars, 0, step);
    put_scalar(scalars, 1, fminf(rintf(below / step), 255));
  }
  static __device__ float code(Scalars scalars, float x, double /*uniform*/) {
    return fmaxf(0, fminf(rintf(x / scalar_at(scalars, 0)) + scalar_at(scalars, 1), 255));
  }
  static __device__ float value(Scalars scalars, std::uint32_t code) {
    return scalar_at(scalars, 0) * (static_cast<float>(code) - scalar_at(scalars, 1));
  }
};

__global__ void ternary_scale_kernel(float* scale, const Moments* central, float clip) {
  const auto deviation =
      static_cast<float>(sqrt(central->squares / static_cast<double>(central->count)));
  const bool clips = clip > 0 && central->least < central->greatest;
  *scale = clips ? fminf(central->peak(), clip * deviation) : central->peak();
}

class TernGrad final : public Quantiser<TernaryRule> {
 public:
  using Quantiser::Quantiser;

  void measure(const Chunk& chunk, const Tensor& values) override {
    const Groups all = Groups::blocks(chunk.size, chunk.size);
    const Moments* central = moments_of(context(), values, all, moments_of(context(), values, all));
    launch(ternary_scale_kernel, 1, 1, context().stream(), floats_of(chunk.own_scale), central,
           static_cast<float>(options().number("clip")));
  }
};

__global__ void put_natural_kernel(std::int64_t /*threads*/, std::uint8_t* message,
                                   const float* values, std::int64_t size, CounterRng draws) {
  put_own_codes(message, 8, size, [&](std::int64_t i) {
    const auto bits = std::bit_cast<std::uint32_t>(values[i]);
    const std::uint32_t exponent = (bits >> 23U) & 255U;
    return exponent < 254 && (draws.bits(i) >> 41U) < (bits << 9U >> 9U) ? exponent + 1 : exponent;
  });
  put_own_codes(message + size, 1, size, [&](std::int64_t i) { return values[i] < 0; });
}

__global__ void add_natural_kernel(std::int64_t size, float* sum, const std::uint8_t* message,
                                   float sign) {
  if (const std::int64_t i = element_index(); i < size) {
    sum[i] += sign * std::bit_cast<float>((code_at(message + size, i, 1) << 31U) |
                                          (std::uint32_t{message[i]} << 23U));
  }
}

class Natural final : public WorkspaceCodec {
 public:
  using WorkspaceCodec::WorkspaceCodec;

  void encode(const Chunk& chunk, const Tensor& values, const Tensor& message) override {
    run(put_natural_kernel, divide_up(chunk.size, kCodesPerThread), bytes_of(message),
        floats_of(values), chunk.size, chunk.own);
  }
  void decode(const Chunk& chunk, const Tensor& message, float sign, const Tensor& sum) override {
    run(add_natural_kernel, chunk.size, floats_of(sum), bytes_of(message), sign);
  }
};

}  // namespace
}  // namespace gradrig::gpu

namespace gradrig {

void register_quantisers(std::vector<DeviceMethod>& all) {
  all.push_back({"qsgd", make_codec<gpu::Quantiser<gpu::QsgdRule>>});
  all.push_back({"terngrad", make_codec<gpu::TernGrad>});
  all.push_back({"natural", make_codec<gpu::Natural>});
  all.push_back({"block-quant", make_codec<gpu::Quantiser<gpu::BlockRule>>});
  all.push_back({"quantize-per-tensor", make_codec<gpu::Quantiser<gpu::AffineRule<false>>>});
  all.push_back({"quantize-per-channel", make_codec<gpu::Quantiser<gpu::AffineRule<true>>>});
}

}  // namespace gradrig
