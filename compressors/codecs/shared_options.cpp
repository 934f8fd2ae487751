#include "compressors/codecs/shared_options.hpp"

#include <algorithm>
#include <cmath>
#include <gradrig/error.hpp>

#include "sim/base/vectors.hpp"
#include "sim/scenario/model.hpp"

namespace gradrig {

Fraction dgc_density(const Options& options, std::int64_t step) {
  const Fraction final = options.share("density");
  const std::vector<Fraction>& listed = options.shares("warmup_densities");
  const std::int64_t epochs = options.integer("warmup_epochs");
  const std::int64_t epoch = step / options.integer("epoch_steps");
  if (!listed.empty() && epochs > 0) {
    throw UnsupportedError("both warmup_epochs and warmup_densities are given; keep one");
  }
  // The dense path needs the same momentum on every rank, and a sparse epoch ends that.
  if (!std::ranges::is_partitioned(listed, &Fraction::whole) ||
      (final.whole() && !std::ranges::all_of(listed, &Fraction::whole))) {
    throw UnsupportedError("a density of 1 cannot follow a lower one; put it first");
  }
  if (epoch < std::ssize(listed)) {
    return listed[epoch];
  }
  if (epoch >= epochs) {
    return final;
  }
  constexpr std::int64_t kGrid = 1'000'000'000;
  const double density =
      std::pow(final.value(), static_cast<double>(epoch + 1) / static_cast<double>(epochs + 1));
  return {std::max<std::int64_t>(1, std::llround(density * kGrid)), kGrid};
}

float randomk_gain(const Options& options, const Chunk& chunk, std::int64_t k) {
  return options.flag("scaled")
             ? static_cast<float>(static_cast<double>(chunk.size) / static_cast<double>(k))
             : 1;
}

DgcSample dgc_sample(const Options& options, const Chunk& chunk) {
  const Fraction density = dgc_density(options, chunk.step);
  const std::int64_t d = chunk.size;
  const std::int64_t for_two =
      density.floor_of(d) < 2 ? d : Fraction{density.denominator, density.numerator}.ceiling_of(2);
  std::int64_t stride = d / std::max(options.share("sample").ceiling_of(d), for_two);
  stride -= 1 - (stride % 2);  // An even stride would miss columns of most matrices.
  const auto first = static_cast<std::int64_t>(chunk.own.bits(0) % stride);
  const std::int64_t size = divide_up(d - first, stride);
  return {density.ceiling_of(d), first, stride, size, density.ceiling_of(size)};
}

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

std::int64_t onebit_groups(const Options& options, const Chunk& chunk) {
  if (options.choice("group") == "unit") {
    return 1;
  }
  if (options.choice("scope") == "bucket") {
    throw UnsupportedError("a bucket has no columns; use group=unit or scope=tensor");
  }
  return chunk.columns;
}

}  // namespace gradrig
