// TernGrad: a scale, and -1, 0 or 1 at random.
#include <array>
#include <gradrig/eigen.hpp>
#include <gradrig/wire.hpp>
#include <numeric>

#include "reference/codecs/blocks.hpp"
#include "reference/codecs/levels.hpp"
#include "reference/method.hpp"
#include "sim/base/vectors.hpp"

namespace gradrig::reference {
namespace {

double ternary_scale(Span values, double clip) {
  const auto [least, greatest] = std::ranges::minmax(values);
  if (clip == 0 || least == greatest) {
    return peak_of(values);
  }
  const auto size = static_cast<double>(values.size());
  const std::vector<double> mean(values.size(), std::reduce(values.begin(), values.end()) / size);
  return std::min(peak_of(values), clip * distance(values, mean) / std::sqrt(size));
}

Format terngrad_format(const Options& options, const Chunk& chunk) {
  const bool shared = options.flag("shared_scale");
  // The largest of the ranks' scales is at most their sum, which is the ranks times their mean.
  const double reach = shared ? chunk.ranks : 1;
  return {.bytes = packed_bytes(1, chunk.size, 2),
          .elements = chunk.size,
          .measured = true,
          .shares_scale = shared,
          .contraction = 1 + (reach * root(chunk.size)),
          .distribution = [=, clip = static_cast<float>(options.number("clip"))](Span values) {
            const double scale = ternary_scale(values, clip);
            std::vector<Distribution> all;
            for (const double value : values) {
              const double clipped = std::clamp(value, -scale, scale);
              all.push_back(shared ? Distribution{clipped, std::nan(""), reach * scale}
                                   : rounded_randomly(clipped, scale));
            }
            return all;
          }};
}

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

CodecSpec terngrad_spec() {
  return {.name = "terngrad",
          .summary = "A scale, and -1, 0 or 1 at random for each value",
          .options = {{"clip",
                       Option::Number{0, 1e9},
                       "2.5",
                       "Standard deviations to which values are clamped; 0 is off",
                       {"2.5", "0", "1"}},
                      {"shared_scale",
                       Option::Flag{},
                       "false",
                       "Use the largest of the ranks' scales",
                       {"false", "true"}}},
          .format = terngrad_format};
}

}  // namespace

namespace laws {
namespace {

std::int64_t terngrad_bytes(const Options& /*options*/, const Chunk& chunk) {
  return 4 + bytes_of_codes(2, chunk);
}

}  // namespace
}  // namespace laws
}  // namespace gradrig::reference

namespace gradrig {

void register_terngrad(std::vector<Method>& all) {
  all.push_back(reference::codec_method(reference::terngrad_spec(), make_codec<reference::TernGrad>,
                                        {.bytes = reference::laws::terngrad_bytes}));
}

}  // namespace gradrig
