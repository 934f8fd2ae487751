// MXFP8: blocks of 32 FP8 codes, whose scale is a power of two in one byte (E8M0).
#include <cmath>

#include "reference/codecs/blocks.hpp"
#include "reference/codecs/fp8.hpp"
#include "reference/method.hpp"

namespace gradrig::reference {
namespace {

constexpr Blocks kMxBlocks{.length = 32, .scale_bytes = 1, .bits = 8};
constexpr int kMxBias = 127;
constexpr int kMxNan = 255;

const Fp8Format& element_format(const Options& options) {
  return options.choice("format") == "e5m2" ? kE5m2 : kE4m3;
}

class Mxfp8 final : public Codec {
 public:
  explicit Mxfp8(const HookSetup& setup)
      : format_(element_format(setup.options)),
        rounds_up_(setup.options.choice("scale") == "rceil") {}

  void encode(const Chunk& chunk, const Tensor& values, const Tensor& message) override {
    kMxBlocks.encode(
        chunk, values, message,
        [&](const Eigen::Map<Eigen::ArrayXf>& block, std::uint8_t* scale) {
          *scale = block.allFinite() ? kMxBias + exponent_for(block.abs().maxCoeff()) : kMxNan;
        },
        [&](Scalars scale, float x, std::int64_t /*index*/) {
          const float z = *scale == kMxNan ? 0 : std::ldexp(x, kMxBias - *scale);
          return to_fp8(std::clamp(z, -format_.largest, format_.largest), format_);
        });
  }

  void decode(const Chunk& chunk, const Tensor& message, float sign, const Tensor& sum) override {
    kMxBlocks.decode(chunk, message, sign, sum, [&](Scalars scale, std::uint32_t code) {
      return *scale == kMxNan ? NAN : std::ldexp(from_fp8(code, format_), *scale - kMxBias);
    });
  }

 private:
  [[nodiscard]] int exponent_for(float peak) const {
    const float step = rounds_up_ ? peak * (1 / format_.largest) : peak;
    if (step == 0) {
      return -kMxBias;
    }
    const int below = std::ilogb(step);
    return std::max(-kMxBias, rounds_up_ ? below + (step > std::ldexp(1.0F, below) ? 1 : 0)
                                         : below - std::ilogb(format_.largest));
  }

  const Fp8Format& format_;
  bool rounds_up_;
};

/// A scale is at most twice the peak over the largest code. `floor` clips under an eighth.
Format mxfp8_format(const Options& options, const Chunk& chunk) {
  const Fp8Format& format = element_format(options);
  const double relative = options.choice("scale") == "floor" ? 1.0 / 8 : format.roundoff();
  return {.bytes = divide_up(chunk.size, kMxBlocks.length) + chunk.size,
          .elements = chunk.size,
          .block = kMxBlocks.length,
          .growth = 1 + format.roundoff(),
          .contraction =
              relative + (std::sqrt(kMxBlocks.length) * 2 * format.underflow() / format.largest),
          .floor = std::ldexp(format.underflow(), -kMxBias)};
}

CodecSpec mxfp8_spec() {
  return {
      .name = "mxfp8",
      .summary = "FP8 codes, and a power of two for each 32 of them, in two stages",
      .options =
          {{"format", Option::Choice{{"e4m3", "e5m2"}}, "e4m3", "e4m3 or e5m2", {"e4m3", "e5m2"}},
           {"scale",
            Option::Choice{{"floor", "rceil"}},
            "floor",
            "floor may clip a block's largest values, and rceil does not",
            {"floor", "rceil"}}},
      .format = mxfp8_format,
      .exchange = CodecSpec::Exchange::all_to_all};
}

}  // namespace

namespace laws {
namespace {

/// Scaling by a power of two is exact, so the law is too.
std::vector<Expected> mxfp8_law(const Options& options, const Chunk& /*chunk*/,
                                const Eigen::ArrayXd& block) {
  const bool wide = options.choice("format") == "e5m2";
  const double largest = wide ? 57344 : 448;
  const double peak = block.abs().maxCoeff();
  const double share = static_cast<float>(peak) * (1 / static_cast<float>(largest));
  const double exponent = options.choice("scale") == "rceil" ? std::ceil(std::log2(share))
                                                             : std::logb(peak) - (wide ? 15 : 8);
  const double scale = std::exp2(std::max(exponent, -127.0));
  std::vector<Expected> all;
  for (const double x : block) {
    const double z = std::clamp(x / scale, -largest, largest);
    const double spacing = std::exp2(std::max(std::logb(z), wide ? -14.0 : -6.0) - (wide ? 2 : 3));
    all.push_back({std::nearbyint(z / spacing) * spacing * scale});
  }
  return all;
}

}  // namespace
}  // namespace laws
}  // namespace gradrig::reference

namespace gradrig {

void register_mxfp8(std::vector<Method>& all) {
  all.push_back(reference::codec_method(reference::mxfp8_spec(), make_codec<reference::Mxfp8>,
                                        {.values = reference::laws::mxfp8_law}));
}

}  // namespace gradrig
