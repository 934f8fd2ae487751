// Each block quantiser is a rule: how a block's moments give its scalars, how a value gives its
// code, and what a code stands for. Three kernels apply any rule.
#include <bit>

#include "compressors/codecs/specs.hpp"
#include "gpu/codecs/codecs.hpp"
#include "gpu/codecs/moments.hpp"
#include "gpu/codecs/workspace_codec.cuh"

namespace gradrig::gpu {
namespace {

using Scalars = const std::uint8_t*;

__device__ float round_up_if(float value, double uniform) {
  const float below = floorf(value);
  return below + (uniform < value - below ? 1.0F : 0.0F);
}

struct QsgdRule {
  static constexpr int kScalars = 1;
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

struct TernaryRule {
  static constexpr int kScalars = 1;
  std::int64_t length;
  int bits = 2;
  const float* limit;
  const float* scale;

  TernaryRule(const Options& /*options*/, const Chunk& chunk)
      : length(chunk.size), limit(floats_of(chunk.own_scale)), scale(floats_of(chunk.scale)) {}
  __device__ void begin(const Moments& /*block*/, std::uint8_t* scalars) const {
    put_scalar(scalars, 0, *scale);
  }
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

/// Rounds the float's own fraction to three bits, and moves its exponent to E4M3's bias.
__device__ std::uint32_t fp8_magnitude(float magnitude) {
  if (magnitude < 0x1p-6F) {
    return static_cast<std::uint32_t>(rintf(magnitude * 0x1p9F));
  }
  const auto bits = std::bit_cast<std::uint32_t>(magnitude);
  return ((bits + 0x7'FFFFU + ((bits >> 20U) & 1U)) >> 20U) - (120U << 3U);
}

__device__ float fp8_value(std::uint32_t code) {
  const std::uint32_t rest = code & 127U;
  const float magnitude = rest < 8 ? static_cast<float>(rest) * 0x1p-9F
                                   : std::bit_cast<float>((rest + (120U << 3U)) << 20U);
  return code == rest ? magnitude : -magnitude;
}

struct BlockRule : BlockCodes {
  static constexpr int kScalars = 1;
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
      return static_cast<int>(fp8_magnitude(fabsf(z))) + (z < 0 ? 128 : 0);
    }
    return static_cast<int>(random ? round_up_if(z, uniform) : rintf(z));
  }
  [[nodiscard]] __device__ float value(Scalars scalars, std::uint32_t code) const {
    const int integer = static_cast<int>(code << (32 - bits)) >> (32 - bits);
    return (fp8 ? fp8_value(code) : static_cast<float>(integer)) * scalar_at(scalars, 0);
  }
};

template <bool PerChannel>
struct AffineRule {
  static constexpr int kScalars = 2;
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

template <typename Rule, typename Byte>
__device__ Byte* scalars_of(Byte* message, std::int64_t block) {
  return message + (block * Rule::kScalars * kScalarBytes);
}

template <typename Rule>
__global__ void put_scalars_kernel(std::int64_t blocks, Rule rule, std::uint8_t* message,
                                   const Moments* moments) {
  if (const std::int64_t block = element_index(); block < blocks) {
    rule.begin(moments[block], scalars_of<Rule>(message, block));
  }
}

template <typename Rule>
__global__ void put_codes_kernel(std::int64_t /*threads*/, Rule rule, std::uint8_t* message,
                                 const float* values, std::int64_t size, CounterRng draws,
                                 std::int64_t first) {
  put_own_codes(scalars_of<Rule>(message, divide_up(size, rule.length)), rule.bits, size,
                [&](std::int64_t i) {
                  return rule.code(scalars_of<Rule>(message, i / rule.length), values[i],
                                   draws.uniform(first + i));
                });
}

template <typename Rule>
__global__ void add_codes_kernel(std::int64_t size, Rule rule, float* sum,
                                 const std::uint8_t* message, float sign) {
  if (const std::int64_t i = element_index(); i < size) {
    const std::uint32_t code =
        code_at(scalars_of<Rule>(message, divide_up(size, rule.length)), i, rule.bits);
    sum[i] += sign * rule.value(scalars_of<Rule>(message, i / rule.length), code);
  }
}

template <typename Rule>
class Quantiser : public WorkspaceCodec {
 public:
  using WorkspaceCodec::WorkspaceCodec;

  void encode(const Chunk& chunk, const Tensor& values, const Tensor& message) override {
    const Rule rule(options(), chunk);
    const Groups blocks = Groups::blocks(chunk.size, rule.length);
    run(put_scalars_kernel<Rule>, blocks.count, rule, bytes_of(message),
        moments_of(context(), values, blocks));
    run(put_codes_kernel<Rule>, divide_up(chunk.size, kCodesPerThread), rule, bytes_of(message),
        floats_of(values), chunk.size, chunk.own, chunk.first);
  }

  void decode(const Chunk& chunk, const Tensor& message, float sign, const Tensor& sum) override {
    run(add_codes_kernel<Rule>, chunk.size, Rule(options(), chunk), floats_of(sum),
        bytes_of(message), sign);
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

ByName<CodecFactory> quantiser_codecs() {
  return {{"qsgd", make_codec<Quantiser<QsgdRule>>},
          {"terngrad", make_codec<TernGrad>},
          {"natural", make_codec<Natural>},
          {"block-quant", make_codec<Quantiser<BlockRule>>},
          {"quantize-per-tensor", make_codec<Quantiser<AffineRule<false>>>},
          {"quantize-per-channel", make_codec<Quantiser<AffineRule<true>>>}};
}

}  // namespace gradrig::gpu
