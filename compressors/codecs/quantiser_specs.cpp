#include <algorithm>
#include <cmath>
#include <gradrig/error.hpp>
#include <gradrig/wire.hpp>
#include <numeric>

#include "compressors/codecs/specs.hpp"
#include "sim/base/vectors.hpp"
#include "sim/scenario/model.hpp"

namespace gradrig {
namespace {

using Span = std::span<const double>;

/// What float32 arithmetic adds to each value's error, as a share of its block's scale.
constexpr double kOfScale = 4 * 0x1p-24;

double root(std::int64_t count) { return std::sqrt(static_cast<double>(count)); }

double peak_of(Span values) {
  return std::abs(std::ranges::max(values, {}, [](double value) { return std::abs(value); }));
}

/// Of a value that is rounded at random to a multiple of `step`.
Distribution rounded_randomly(double value, double step) {
  if (step == 0) {
    return {};
  }
  const double below = std::fmod(std::abs(value), step);
  return {value, below * (step - below), step};
}

/// Random rounding, with the step that `step_of` gives for each block.
template <typename StepOf>
auto rounded_by_block(std::int64_t length, StepOf step_of) {
  return [=](Span values) {
    std::vector<Distribution> all;
    for (std::int64_t first = 0; first < std::ssize(values); first += length) {
      const Span block = values.subspan(first, std::min(length, std::ssize(values) - first));
      const double step = step_of(block);
      for (const double value : block) {
        all.push_back(rounded_randomly(value, step));
      }
    }
    return all;
  };
}

Format qsgd_format(const Options& options, const Chunk& chunk) {
  const std::int64_t length = block_length(options, chunk);
  const std::int64_t blocks = divide_up(chunk.size, length);
  const auto levels = static_cast<double>(options.integer("levels"));
  return {.bytes = packed_bytes(blocks, chunk.size, qsgd_bits(options.integer("levels"))),
          .elements = chunk.size,
          .summed_scales = blocks,
          .growth = root(length),
          .contraction = root(length) * ((1 / levels) + kOfScale),
          .distribution = rounded_by_block(
              length, [=](Span block) { return static_cast<float>(norm(block)) / levels; })};
}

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

Format natural_format(const Options& /*options*/, const Chunk& chunk) {
  return {.bytes = chunk.size + packed_bytes(0, chunk.size, 1),
          .elements = chunk.size,
          .growth = 2,
          .contraction = 1,
          .floor = kSmallestStep,
          .distribution = rounded_by_block(
              1, [](Span value) { return std::ldexp(1.0, std::max(std::ilogb(value[0]), -126)); })};
}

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

// A step is at most 2/255 of the block's largest magnitude, and a value is off by half a step.
Format affine_format(std::int64_t length, const Chunk& chunk) {
  return {.bytes = packed_bytes(2 * divide_up(chunk.size, length), chunk.size, 8),
          .elements = chunk.size,
          .growth = 2,
          .contraction = root(length) * ((1.0 / 255) + (2 * kOfScale)),
          .floor = kSmallestAffineStep / 2};
}

Option block_option(const std::string& fallback, const std::string& word,
                    const std::vector<std::string>& samples) {
  return {"block", Option::Integer{1, kMaxElements, word}, fallback,
          "Values that share a scale" + (word.empty() ? "" : ", or " + word), samples};
}

}  // namespace

std::int64_t block_length(const Options& options, const Chunk& chunk) {
  const std::int64_t length = options.integer("block");
  if (length > 0) {
    return std::min(length, chunk.size);
  }
  if (options.choice("scope") == "bucket") {
    throw UnsupportedError("a bucket has no rows; give block a number");
  }
  return chunk.dimensions < 2 ? chunk.size : chunk.columns;
}

BlockCodes::BlockCodes(const Options& options)
    : fp8(!options.choice("format").starts_with("int")),
      e5m2(options.choice("format") == "e5m2"),
      random(options.choice("rounding") == "random"),
      bits(options.choice("format") == "int4" ? 4 : 8),
      largest(fp8 ? fp8_format().largest : static_cast<float>((1 << (bits - 1)) - 1)) {}

std::vector<CodecSpec> quantiser_specs() {
  return {
      {.name = "qsgd",
       .summary = "Each block's norm, and levels of it rounded at random",
       .options = {{"levels",
                    Option::Integer{1, 32'767},
                    "127",
                    "Levels on each side of zero",
                    {"127", "1", "3", "128", "32767"}},
                   block_option("128", "", {"128", "1", "7", "1000"})},
       .format = qsgd_format},
      {.name = "terngrad",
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
       .format = terngrad_format},
      {.name = "natural",
       .summary = "Each value rounded at random to a power of two",
       .options = {},
       .format = natural_format},
      {.name = "block-quant",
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
       .exchange = CodecSpec::Exchange::all_to_all},
      {.name = "quantize-per-tensor",
       .summary = "PyTorch's 8-bit hook, with one scale and zero point for the bucket",
       .options = {},
       .format = [](const Options& /*options*/,
                    const Chunk& chunk) { return affine_format(chunk.size, chunk); },
       .whole_bucket = true},
      {.name = "quantize-per-channel",
       .summary = "The same, with a scale and zero point for each block",
       .options = {[] {
         Option block = block_option("512", "", {"512", "1", "7"});
         block.alias = "bucket_size";
         return block;
       }()},
       .format =
           [](const Options& options, const Chunk& chunk) {
             return affine_format(block_length(options, chunk), chunk);
           },
       .whole_bucket = true},
  };
}

}  // namespace gradrig
