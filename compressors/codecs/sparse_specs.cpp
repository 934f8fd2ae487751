#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <gradrig/error.hpp>
#include <gradrig/wire.hpp>

#include "compressors/codecs/specs.hpp"
#include "sim/scenario/model.hpp"

namespace gradrig {
namespace {

std::vector<Option> count_options() {
  return {{"density",
           Option::Share{},
           "0.01",
           "The share of the values that is sent, rounded down, but at least one",
           {"0.25", "0.01", "0.1", "1/3", "1"}},
          {"k",
           Option::Integer{0, 0xFFFF'FFFF, "off"},
           "off",
           "The number that is sent, in place of a density",
           {"off", "off", "off", "0", "1", "3"}}};
}

std::int64_t kept_count(const Options& options, const Chunk& chunk) {
  const std::int64_t k = options.integer("k");
  if (k < 0) {
    return std::max<std::int64_t>(1, options.share("density").floor_of(chunk.size));
  }
  if (options.given("density")) {
    throw UnsupportedError("both k and density are given; keep one");
  }
  if (k > chunk.size) {
    throw UnsupportedError(
        fmt::format("k={} is more than that; use a density, or scope=bucket", k));
  }
  return k;
}

/// What is left, in norm, once the `k` largest values are gone.
double left_by_largest(std::int64_t k, const Chunk& chunk) {
  return std::sqrt(1 - (static_cast<double>(k) / static_cast<double>(chunk.size)));
}

Format topk_format(const Options& options, const Chunk& chunk) {
  const std::int64_t k = kept_count(options, chunk);
  return {.bytes = kListEntryBytes * k,
          .elements = k,
          .lossless = k == chunk.size,
          .contraction = left_by_largest(k, chunk)};
}

Format randomk_format(const Options& options, const Chunk& chunk) {
  const std::int64_t k = kept_count(options, chunk);
  const bool scaled = options.flag("scaled");
  if (scaled && k == 0) {
    throw UnsupportedError("scaled=true divides by k, which is 0");
  }
  const double gain = randomk_gain(options, chunk, k);
  const double chance = static_cast<double>(k) / static_cast<double>(chunk.size);
  Format format{.bytes = kScalarBytes * k,
                .elements = k,
                .lossless = k == chunk.size,
                .growth = gain,
                .contraction = std::max(1.0, gain - 1)};
  // A value waits longer with a chance of e^-40.
  format.patience = scaled || k == 0 ? 0 : 40 / chance;
  format.distribution = [=](std::span<const double> values) {
    std::vector<Distribution> all;
    for (const double value : values) {
      const double sent = gain * value;
      all.push_back({chance * sent, chance * (1 - chance) * sent * sent, std::abs(sent)});
    }
    return all;
  };
  if (gain > 2) {
    format.feedback_warning =
        "scaled random-k with error feedback makes the residual grow without bound";
  }
  return format;
}

Format threshold_format(const Options& options, const Chunk& chunk) {
  return {.bytes = kScalarBytes + (kListEntryBytes * chunk.size),
          .contraction = 0,
          .floor = static_cast<float>(options.number("threshold"))};
}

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

Format dgc_format(const Options& options, const Chunk& chunk) {
  const Fraction density = dgc_density(options, chunk.step);
  if (density.whole() || chunk.dimensions < 2) {
    return {.bytes = kScalarBytes * chunk.size, .dense = true, .lossless = true, .contraction = 0};
  }
  // The sampled threshold may let only one value through.
  return {.bytes = kScalarBytes + (kListEntryBytes * density.ceiling_of(chunk.size)),
          .contraction = left_by_largest(1, chunk)};
}

}  // namespace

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
  stride -= 1 - (stride % 2);  // An even stride would keep to some columns of most matrices.
  const auto first = static_cast<std::int64_t>(chunk.own.bits(0) % stride);
  const std::int64_t size = divide_up(d - first, stride);
  return {density.ceiling_of(d), first, stride, size, density.ceiling_of(size)};
}

std::vector<CodecSpec> sparse_specs() {
  std::vector<Option> randomk_options = count_options();
  randomk_options.push_back({"scaled",
                             Option::Flag{},
                             "false",
                             "Multiply by d/k, which removes the bias and turns error feedback off",
                             {"false", "true"}});
  return {
      {.name = "topk",
       .summary = "The values of largest magnitude",
       .options = count_options(),
       .format = topk_format,
       .message = CodecSpec::Message::list,
       .memory = CodecSpec::Memory::residual},
      {.name = "randomk",
       .summary = "The values at random indices that all ranks share",
       .options = randomk_options,
       .format = randomk_format,
       .message = CodecSpec::Message::linear,
       .exchange = CodecSpec::Exchange::all_reduce,
       .memory = CodecSpec::Memory::residual,
       .unbiased_with = "scaled"},
      {.name = "threshold",
       .summary = "The values whose magnitude reaches a threshold",
       .options = {{"threshold",
                    Option::Number{0x1p-126, 1e38},
                    "0.01",
                    "The least magnitude that is sent",
                    {"1", "0.01", "0.75", "3"}}},
       .format = threshold_format,
       .message = CodecSpec::Message::counted_list,
       .exchange = CodecSpec::Exchange::uneven_gather,
       .memory = CodecSpec::Memory::residual},
      {.name = "dgc",
       .summary = "Deep gradient compression: sampled top-k with momentum correction",
       .options = {{"density",
                    Option::Share{},
                    "0.001",
                    "The largest share of the values that is sent, rounded up",
                    {"0.25", "0.001", "0.1", "0.5", "1"}},
                   {"sample",
                    Option::Share{},
                    "0.01",
                    "The share of the values that the threshold is taken from",
                    {"0.01", "1", "0.2"}},
                   {"warmup_epochs",
                    Option::Integer{0, 1000},
                    "0",
                    "Epochs in which the density falls to its value; 5 is usual",
                    {"0", "2"}},
                   {"warmup_densities",
                    Option::Share{true},
                    "none",
                    "Or each such epoch's density, as in 0.25:0.0625",
                    {"none", "none", "1:0.5"}},
                   {"epoch_steps",
                    Option::Integer{1, kMaxIterations},
                    "100",
                    "Iterations in an epoch",
                    {"1", "2"}}},
       .format = dgc_format,
       .message = CodecSpec::Message::counted_list,
       .exchange = CodecSpec::Exchange::uneven_gather,
       .memory = CodecSpec::Memory::momentum,
       .feedback_is_optional = false},
  };
}

}  // namespace gradrig
