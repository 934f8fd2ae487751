#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <gradrig/eigen.hpp>
#include <gradrig/wire.hpp>

#include "compressors/codecs/specs.hpp"
#include "reference/codecs/blocks.hpp"
#include "reference/codecs/codecs.hpp"
#include "reference/codecs/fp8.hpp"

namespace gradrig::reference {
namespace {

float round_randomly(float value, const Chunk& chunk, std::int64_t index) {
  const float below = std::floor(value);
  return chunk.own.uniform(chunk.first + index) < value - below ? below + 1 : below;
}

class Qsgd final : public Codec {
 public:
  explicit Qsgd(const HookSetup& setup)
      : options_(setup.options), levels_(static_cast<float>(options_.integer("levels"))) {}

  void encode(const Chunk& chunk, const Tensor& values, const Tensor& message) override {
    blocks(chunk).encode(
        chunk, values, message,
        [](const Eigen::Map<Eigen::ArrayXf>& block, std::uint8_t* scalars) {
          put_scalar(scalars, 0, static_cast<float>(block.cast<double>().matrix().norm()));
        },
        [&](Scalars scalars, float x, std::int64_t i) {
          const float norm = scalar_at(scalars, 0);
          const float scaled = norm == 0 ? 0 : std::min(levels_, (std::abs(x) / norm) * levels_);
          return levels_ + std::copysign(round_randomly(scaled, chunk, i), x);
        });
  }

  void decode(const Chunk& chunk, const Tensor& message, float sign, const Tensor& sum) override {
    blocks(chunk).decode(chunk, message, sign, sum, [&](Scalars scalars, std::uint32_t code) {
      return ((static_cast<float>(code) - levels_) / levels_) * scalar_at(scalars, 0);
    });
  }

 private:
  [[nodiscard]] Blocks blocks(const Chunk& chunk) const {
    return {block_length(options_, chunk), kScalarBytes,
            qsgd_bits(static_cast<std::int64_t>(levels_))};
  }

  const Options& options_;
  float levels_;
};

class TernGrad final : public Codec {
 public:
  explicit TernGrad(const HookSetup& setup)
      : clip_(static_cast<float>(setup.options.number("clip"))) {}

  /// The largest magnitude once the values are clamped, which is also where they are clamped.
  void measure(const Chunk& chunk, const Tensor& values) override {
    const auto x = floats_of(values);
    float scale = x.abs().maxCoeff();
    if (clip_ > 0 && x.minCoeff() != x.maxCoeff()) {
      const double variance = (x.cast<double>() - x.cast<double>().mean()).square().mean();
      scale = std::min(scale, clip_ * static_cast<float>(std::sqrt(variance)));
    }
    chunk.own_scale.fill(scale);
  }

  void encode(const Chunk& chunk, const Tensor& values, const Tensor& message) override {
    const float limit = floats_of(chunk.own_scale)[0];
    const float scale = floats_of(chunk.scale)[0];
    Blocks{chunk.size, kScalarBytes, 2}.encode(
        chunk, values, message,
        [&](const auto& /*block*/, std::uint8_t* scalars) { put_scalar(scalars, 0, scale); },
        [&](Scalars /*scalars*/, float x, std::int64_t i) {
          const bool sent =
              scale > 0 && chunk.own.uniform(i) < std::min(std::abs(x), limit) / scale;
          const int code = x < 0 ? 2 : 1;
          return sent ? code : 0;
        });
  }

  void decode(const Chunk& chunk, const Tensor& message, float sign, const Tensor& sum) override {
    Blocks{chunk.size, kScalarBytes, 2}.decode(
        chunk, message, sign, sum, [](Scalars scalars, std::uint32_t code) {
          static constexpr std::array kValues{0.0F, 1.0F, -1.0F, NAN};
          return kValues[code] * scalar_at(scalars, 0);
        });
  }

 private:
  float clip_;
};

class Natural final : public Codec {
 public:
  void encode(const Chunk& chunk, const Tensor& values, const Tensor& message) override {
    std::uint8_t* exponents = bytes_of(message);
    CodeWriter signs(exponents + chunk.size, 1);
    for (std::int64_t i = 0; const float x : floats_of(values)) {
      const auto bits = std::bit_cast<std::uint32_t>(std::abs(x));
      const bool up = (chunk.own.bits(i) >> 41U) < (bits & 0x7F'FFFFU);
      exponents[i++] = static_cast<std::uint8_t>(std::min(254U, (bits >> 23U) + (up ? 1 : 0)));
      signs.put(x < 0 ? 1 : 0);
    }
  }

  void decode(const Chunk& chunk, const Tensor& message, float sign, const Tensor& sum) override {
    const std::uint8_t* exponents = bytes_of(message);
    for (std::int64_t i = 0; float& total : floats_of(sum)) {
      const std::uint32_t negative = code_at(exponents + chunk.size, i, 1);
      total +=
          sign * std::bit_cast<float>((negative << 31U) | (std::uint32_t{exponents[i++]} << 23U));
    }
  }
};

class BlockQuant final : public Codec {
 public:
  explicit BlockQuant(const HookSetup& setup) : options_(setup.options), codes_(options_) {}

  void encode(const Chunk& chunk, const Tensor& values, const Tensor& message) override {
    const float largest = codes_.largest;
    blocks(chunk).encode(
        chunk, values, message,
        [&](const Eigen::Map<Eigen::ArrayXf>& block, std::uint8_t* scalars) {
          const float step = block.allFinite() ? block.abs().maxCoeff() / largest : HUGE_VALF;
          put_scalar(scalars, 0, step < kSmallestStep ? 0 : step);
        },
        [&](Scalars scalars, float x, std::int64_t i) {
          // An infinite step decodes to NaN, and so shows the overflow to every rank.
          const float step = scalar_at(scalars, 0);
          const float z =
              step == 0 || std::isinf(step) ? 0 : std::clamp(x / step, -largest, largest);
          if (codes_.fp8) {
            return static_cast<float>(to_fp8(z, codes_.fp8_format()));
          }
          return codes_.random ? round_randomly(z, chunk, i) : std::nearbyint(z);
        });
  }

  void decode(const Chunk& chunk, const Tensor& message, float sign, const Tensor& sum) override {
    blocks(chunk).decode(chunk, message, sign, sum, [&](Scalars scalars, std::uint32_t code) {
      return (codes_.fp8 ? from_fp8(code, codes_.fp8_format()) : signed_value(code, codes_.bits)) *
             scalar_at(scalars, 0);
    });
  }

 private:
  [[nodiscard]] Blocks blocks(const Chunk& chunk) const {
    return {block_length(options_, chunk), kScalarBytes, codes_.bits};
  }

  const Options& options_;
  BlockCodes codes_;
};

/// PyTorch's quantisers: a step and a zero point, over a range that includes zero.
template <bool PerChannel>
class Affine final : public Codec {
 public:
  explicit Affine(const HookSetup& setup) : options_(setup.options) {}

  void encode(const Chunk& chunk, const Tensor& values, const Tensor& message) override {
    blocks(chunk).encode(
        chunk, values, message,
        [](const Eigen::Map<Eigen::ArrayXf>& block, std::uint8_t* scalars) {
          const float low = std::min(block.minCoeff(), 0.0F);
          const float high = std::max(block.maxCoeff(), 0.0F);
          const float step = std::max((high - low) / 255, kSmallestAffineStep);
          put_scalar(scalars, 0, step);
          put_scalar(scalars, 1, std::min(std::nearbyint(std::abs(low) / step), 255.0F));
        },
        [](Scalars scalars, float x, std::int64_t /*index*/) {
          return std::clamp(std::nearbyint(x / scalar_at(scalars, 0)) + scalar_at(scalars, 1), 0.0F,
                            255.0F);
        });
  }

  void decode(const Chunk& chunk, const Tensor& message, float sign, const Tensor& sum) override {
    blocks(chunk).decode(chunk, message, sign, sum, [](Scalars scalars, std::uint32_t code) {
      return scalar_at(scalars, 0) * (static_cast<float>(code) - scalar_at(scalars, 1));
    });
  }

 private:
  [[nodiscard]] Blocks blocks(const Chunk& chunk) const {
    return {PerChannel ? block_length(options_, chunk) : chunk.size, 2 * kScalarBytes, 8};
  }

  const Options& options_;
};

}  // namespace

ByName<CodecFactory> quantiser_codecs() {
  return {{"qsgd", make_codec<Qsgd>},
          {"terngrad", make_codec<TernGrad>},
          {"natural", make_codec<Natural>},
          {"block-quant", make_codec<BlockQuant>},
          {"quantize-per-tensor", make_codec<Affine<false>>},
          {"quantize-per-channel", make_codec<Affine<true>>}};
}

}  // namespace gradrig::reference
