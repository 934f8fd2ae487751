#include <cmath>
#include <gradrig/error.hpp>
#include <gradrig/wire.hpp>

#include "compressors/codecs/specs.hpp"
#include "sim/base/vectors.hpp"

namespace gradrig {
namespace {

Format signs_format(const Options& /*options*/, const Chunk& chunk) {
  return {.bytes = packed_bytes(0, chunk.size, 1), .elements = chunk.size};
}

/// The error of one scale for all signs. Means of smaller classes can only do better.
double scaled_sign_error(std::span<const double> values) {
  std::vector<double> magnitudes;
  double mean = 0;
  for (const double value : values) {
    mean += magnitudes.emplace_back(std::abs(value)) / static_cast<double>(values.size());
  }
  return distance(magnitudes, std::vector(values.size(), mean));
}

Format scaled_signs_format(std::int64_t scales, const Chunk& chunk) {
  return {.bytes = packed_bytes(scales, chunk.size, 1),
          .elements = chunk.size,
          .summed_scales = scales,
          .contraction = std::sqrt(1 - (1 / static_cast<double>(chunk.size))),
          .error_bound = scaled_sign_error};
}

}  // namespace

std::int64_t onebit_groups(const Options& options, const Chunk& chunk) {
  if (options.choice("group") == "unit") {
    return 1;
  }
  if (options.choice("scope") == "bucket") {
    throw UnsupportedError("a bucket has no columns; use group=unit or scope=tensor");
  }
  return chunk.columns;
}

std::vector<CodecSpec> sign_specs() {
  return {
      {.name = "signsgd",
       .summary = "The majority vote of the ranks' signs",
       .options = {},
       .format = signs_format,
       .feedback_is_optional = false,
       .votes = true},
      {.name = "signum",
       .summary = "The majority vote of the signs of the ranks' momenta",
       .options = {},
       .format = signs_format,
       .memory = CodecSpec::Memory::average,
       .feedback_is_optional = false,
       .votes = true},
      {.name = "ef-signsgd",
       .summary = "Signs and the mean magnitude, with error feedback",
       .options = {},
       .format = [](const Options& /*options*/,
                    const Chunk& chunk) { return scaled_signs_format(1, chunk); },
       .memory = CodecSpec::Memory::residual,
       .feedback_is_optional = false},
      {.name = "onebit",
       .summary = "Signs, and the means of the negative values and of the others",
       .options = {{"group",
                    Option::Choice{{"unit", "column"}},
                    "unit",
                    "What has its own two means: unit or column",
                    {"unit", "column"}}},
       .format =
           [](const Options& options, const Chunk& chunk) {
             return scaled_signs_format(2 * onebit_groups(options, chunk), chunk);
           },
       .memory = CodecSpec::Memory::residual},
  };
}

}  // namespace gradrig
