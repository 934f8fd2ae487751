// ZeRO++'s qgZ: 4 or 8 bits a value, through the two-level exchange.
#include <cmath>
#include <gradrig/error.hpp>

#include "compressors/codecs/composition.hpp"
#include "reference/codecs/blocks.hpp"
#include "reference/method.hpp"

namespace gradrig::reference {
namespace {

constexpr float kQgzSmallestStep = 0x1p-126F;

std::int64_t unit_size(const Chunk& chunk) { return chunk.sides[0] * chunk.columns; }

Blocks qgz_blocks(const Options& options, const Chunk& chunk) {
  const std::int64_t blocks = std::max({chunk.sides[0], chunk.sides[1], std::int64_t{chunk.ranks}});
  return {divide_up(unit_size(chunk), blocks), kScalarBytes, options.choice("bits") == "4" ? 4 : 8};
}

/// Codes run from -h to h - 1, so the largest positive value comes back one step short.
class Qgz final : public Codec {
 public:
  explicit Qgz(const HookSetup& setup) : options_(setup.options) {}

  void encode(const Chunk& chunk, const Tensor& values, const Tensor& message) override {
    const Blocks blocks = qgz_blocks(options_, chunk);
    const auto h = static_cast<float>(1 << (blocks.bits - 1));
    blocks.encode(
        chunk, values, message,
        [&](const Eigen::Map<Eigen::ArrayXf>& block, std::uint8_t* scalars) {
          const float step = block.allFinite() ? block.abs().maxCoeff() / h : HUGE_VALF;
          put_scalar(scalars, 0, step < kQgzSmallestStep ? 1 : step);
        },
        [&](Scalars scalars, float x, std::int64_t /*index*/) {
          // An infinite step decodes to NaN, and so shows the overflow to every rank.
          const float step = scalar_at(scalars, 0);
          return std::isinf(step) ? 0 : std::min(std::nearbyint(x * (1 / step)), h - 1);
        });
  }

  void decode(const Chunk& chunk, const Tensor& message, float sign, const Tensor& sum) override {
    const Blocks blocks = qgz_blocks(options_, chunk);
    blocks.decode(chunk, message, sign, sum, [&](Scalars scalars, std::uint32_t code) {
      return signed_value(code, blocks.bits) * scalar_at(scalars, 0);
    });
  }

 private:
  const Options& options_;
};

Format qgz_format(const Options& options, const Chunk& chunk) {
  if (options.choice("scope") == "bucket") {
    throw UnsupportedError("its blocks follow a tensor's shape; use scope=tensor");
  }
  if (ranks_per_node(options, chunk.ranks) == chunk.ranks || chunk.dimensions < 2 ||
      unit_size(chunk) % (std::int64_t{2} * chunk.ranks) != 0) {
    return {.bytes = kScalarBytes * chunk.size, .dense = true, .lossless = true, .contraction = 0};
  }
  const auto [length, scale_bytes, bits] = qgz_blocks(options, chunk);
  const double h = 1 << (bits - 1);
  // A value is off by at most half a step, or by 1/h of itself if it is clamped.
  const double error = std::min(1.0, std::hypot(std::sqrt(length) / 2, 1) / h);
  return {.bytes = packed_bytes(divide_up(chunk.size, length), chunk.size, bits),
          .elements = chunk.size,
          .block = length,
          .contraction = error + (4 * 0x1p-24 * std::sqrt(length)),
          .floor = h * kQgzSmallestStep};
}

CodecSpec qgz_spec() {
  return {.name = "qgz",
          .summary = "ZeRO++'s 4-bit codes, all-to-all within each node and then between nodes",
          .options = {{"bits", Option::Choice{{"4", "8"}}, "4", "Of each code", {"4", "8"}}},
          .format = qgz_format,
          .exchange = CodecSpec::Exchange::two_level,
          .feedback_is_optional = false};
}

}  // namespace

namespace laws {
namespace {

/// A value is clamped to the codes' range, and is then off by at most half a step.
std::vector<Expected> qgz_law(const Options& options, const Chunk& /*chunk*/,
                              const Eigen::ArrayXd& block) {
  const double h = options.choice("bits") == "4" ? 8 : 128;
  const double peak = block.abs().maxCoeff();
  const double step = peak / h;
  std::vector<Expected> all;
  for (const double x : block) {
    all.push_back(step < 0x1p-126
                      ? Expected{x, peak}
                      : Expected{std::min(x, peak - step), (step / 2) + (0x1p-22 * peak)});
  }
  return all;
}

}  // namespace
}  // namespace laws
}  // namespace gradrig::reference

namespace gradrig {

void register_qgz(std::vector<Method>& all) {
  all.push_back(reference::codec_method(reference::qgz_spec(), make_codec<reference::Qgz>,
                                        {.values = reference::laws::qgz_law}));
}

}  // namespace gradrig
