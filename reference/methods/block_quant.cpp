// A scale for each block, and int8, int4 or FP8 codes.
#include <gradrig/eigen.hpp>
#include <gradrig/error.hpp>
#include <gradrig/wire.hpp>

#include "compressors/codecs/shared_options.hpp"
#include "reference/codecs/blocks.hpp"
#include "reference/codecs/fp8.hpp"
#include "reference/codecs/levels.hpp"
#include "reference/method.hpp"

namespace gradrig::reference {
namespace {

Format block_quant_format(const Options& options, const Chunk& chunk) {
  const BlockCodes codes(options);
  const std::int64_t length = block_length(options, chunk);
  const auto others = static_cast<double>(length - 1);
  const double q = codes.largest;
  if (codes.fp8 && codes.random) {
    throw UnsupportedError("rounding=random is for int8 and int4");
  }
  Format format{.bytes = packed_bytes(divide_up(chunk.size, length), chunk.size, codes.bits),
                .elements = chunk.size,
                .block = length,
                .floor = q * kSmallestStep};
  if (codes.random) {
    format.contraction = root(length) / q;
    format.distribution = [q, floor = format.floor, length](Span values) {
      std::vector<Distribution> all =
          rounded_by_block(length, [q](Span block) { return peak_of(block) / q; })(values);
      for (Distribution& one : all) {
        one = one.spread < kSmallestStep ? Distribution{one.mean, std::nan(""), one.spread, floor}
                                         : one;
      }
      return all;
    };
  } else {
    format.contraction = codes.fp8 ? codes.fp8_format().roundoff() +
                                         (root(length) * codes.fp8_format().underflow() / q)
                                   : std::sqrt(others / (others + (4 * q * q)));
  }
  format.contraction += kOfScale * root(length);
  return format;
}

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

CodecSpec block_quant_spec() {
  return {.name = "block-quant",
          .summary = "A scale for each block, and int8, int4 or fp8 codes, in two stages",
          .options = {{"format",
                       Option::Choice{{"int8", "int4", "fp8", "e4m3", "e5m2"}},
                       "int8",
                       "int8, int4, e5m2, or e4m3, which is also called fp8",
                       {"int8", "int4", "fp8", "e5m2"}},
                      block_option("256", "row", {"7", "256", "1", "32", "row"}),
                      {"rounding",
                       Option::Choice{{"nearest", "random"}},
                       "nearest",
                       "nearest, or random for the integers",
                       {"nearest", "random"}}},
          .format = block_quant_format,
          .exchange = CodecSpec::Exchange::all_to_all};
}

}  // namespace

namespace laws {
namespace {

/// Rounds to the nearest number with `bits` significant bits, in steps of at least 2^`least`.
float nearest_float(float value, int bits, int least) {
  int exponent = 0;
  std::frexp(value, &exponent);
  const float step = std::ldexp(1.0F, std::max(exponent - bits, least));
  return std::nearbyint(value / step) * step;
}

std::int64_t block_quant_bytes(const Options& options, const Chunk& chunk) {
  return (4 * blocks_in(options, chunk)) +
         bytes_of_codes(options.choice("format") == "int4" ? 4 : 8, chunk);
}

Decoded block_quant_round_trip(const Options& options, const Chunk& chunk,
                               const Eigen::ArrayXf& values) {
  const std::string& format = options.choice("format");
  const bool random = options.choice("rounding") == "random";
  const bool integers = format.starts_with("int");
  const bool e5m2 = format == "e5m2";
  const float largest_integer = format == "int4" ? 7 : 127;
  const float largest_float = e5m2 ? 57'344 : 448;
  const float largest = integers ? largest_integer : largest_float;
  const std::int64_t length = block_of(options, chunk);
  Decoded decoded{Eigen::ArrayXf::Zero(chunk.size), chunk.size};
  for (std::int64_t first = 0; first < chunk.size; first += length) {
    const std::int64_t end = std::min(first + length, chunk.size);
    const float step =
        values.segment(first, end - first).abs().maxCoeff<Eigen::PropagateNaN>() / largest;
    for (std::int64_t i = first; i < end && !(step < 0x1p-126F); ++i) {
      const float z = std::clamp(values[i] / step, -largest, largest);
      const float up = chunk.own.uniform(chunk.first + i) < z - std::floor(z) ? 1 : 0;
      const float integer = random ? std::floor(z) + up : std::nearbyint(z);
      const float fp8 = e5m2 ? nearest_float(z, 3, -16) : nearest_float(z, 4, -9);
      decoded.values[i] = step * (integers ? integer : fp8);
    }
  }
  return decoded;
}

}  // namespace
}  // namespace laws
}  // namespace gradrig::reference

namespace gradrig {

void register_block_quant(std::vector<Method>& all) {
  all.push_back(reference::codec_method(reference::block_quant_spec(),
                                        make_codec<reference::BlockQuant>,
                                        {.bytes = reference::laws::block_quant_bytes,
                                         .block = reference::laws::block_of,
                                         .round_trip = reference::laws::block_quant_round_trip}));
}

}  // namespace gradrig
