// Random-k: the values at indices that all ranks draw alike.
#include <gradrig/error.hpp>
#include <numeric>

#include "compressors/codecs/shared_options.hpp"
#include "reference/codecs/lists.hpp"
#include "reference/method.hpp"

namespace gradrig::reference {
namespace {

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
  // The chance that a value waits longer than this is e^-40.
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

class RandomK final : public Codec {
 public:
  explicit RandomK(const HookSetup& setup) : options_(setup.options) {}

  void encode(const Chunk& chunk, const Tensor& values, const Tensor& message) override {
    for (std::int64_t i = 0; const std::uint32_t index : chosen(chunk, message)) {
      put_scalar(bytes_of(message), i++, floats_of(values)[index]);
    }
  }

  void decode(const Chunk& chunk, const Tensor& message, float sign, const Tensor& sum) override {
    const float gain = sign * randomk_gain(options_, chunk, message.size() / kScalarBytes);
    for (std::int64_t i = 0; const std::uint32_t index : chosen(chunk, message)) {
      floats_of(sum)[index] += gain * scalar_at(bytes_of(message), i++);
    }
  }

 private:
  /// The indices with the smallest shared draws.
  static Indices chosen(const Chunk& chunk, const Tensor& message) {
    return largest(
        chunk.size, [&](std::int64_t i) { return ~chunk.shared.bits(i); },
        message.size() / kScalarBytes);
  }

  const Options& options_;
};

CodecSpec randomk_spec() {
  std::vector<Option> options = count_options();
  options.push_back({"scaled",
                     Option::Flag{},
                     "false",
                     "Multiply by d/k, which removes the bias and turns error feedback off",
                     {"false", "true"}});
  return {.name = "randomk",
          .summary = "The values at random indices that all ranks share",
          .options = options,
          .format = randomk_format,
          .message = CodecSpec::Message::linear,
          .exchange = CodecSpec::Exchange::all_reduce,
          .memory = CodecSpec::Memory::residual,
          .unbiased_with = "scaled"};
}

}  // namespace

namespace laws {
namespace {

std::int64_t randomk_bytes(const Options& options, const Chunk& chunk) {
  return 4 * values_kept(options, chunk);
}

Decoded randomk_round_trip(const Options& options, const Chunk& chunk,
                           const Eigen::ArrayXf& values) {
  const std::int64_t k = values_kept(options, chunk);
  const double gain =
      options.flag("scaled") ? static_cast<double>(chunk.size) / static_cast<double>(k) : 1;
  std::vector<std::int64_t> all(chunk.size);
  std::iota(all.begin(), all.end(), 0);
  Decoded decoded{Eigen::ArrayXf::Zero(chunk.size), k};
  for (const std::int64_t i : with_largest_keys(
           std::move(all), k, [&](std::int64_t at) { return ~chunk.shared.bits(at); })) {
    decoded.values[i] = static_cast<float>(gain) * values[i];
  }
  return decoded;
}

}  // namespace
}  // namespace laws
}  // namespace gradrig::reference

namespace gradrig {

void register_randomk(std::vector<Method>& all) {
  all.push_back(reference::codec_method(reference::randomk_spec(), make_codec<reference::RandomK>,
                                        {.bytes = reference::laws::randomk_bytes,
                                         .round_trip = reference::laws::randomk_round_trip}));
}

}  // namespace gradrig
