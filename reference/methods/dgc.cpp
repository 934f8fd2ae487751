// Deep gradient compression: top-k by a sampled threshold, behind a momentum.
#include <cmath>

#include "compressors/codecs/shared_options.hpp"
#include "reference/codecs/lists.hpp"
#include "reference/method.hpp"
#include "sim/scenario/model.hpp"

namespace gradrig::reference {
namespace {

Format dgc_format(const Options& options, const Chunk& chunk) {
  const Fraction density = dgc_density(options, chunk.step);
  if (density.whole() || chunk.dimensions < 2) {
    return {.bytes = kScalarBytes * chunk.size, .dense = true, .lossless = true, .contraction = 0};
  }
  // The sampled threshold may let only one value through.
  return {.bytes = kScalarBytes + (kListEntryBytes * density.ceiling_of(chunk.size)),
          .contraction = left_by_largest(1, chunk)};
}

class SampledTopK final : public ListCodec {
 public:
  explicit SampledTopK(const HookSetup& setup) : options_(setup.options) {}

  void encode(const Chunk& chunk, const Tensor& values, const Tensor& message) override {
    const DgcSample sample = dgc_sample(options_, chunk);
    const auto magnitudes = magnitudes_of(values);
    Indices indices(sample.size);
    for (std::int64_t i = 0; i < sample.size; ++i) {
      indices[i] = static_cast<std::uint32_t>(sample.first + (i * sample.stride));
    }
    auto threshold = std::bit_cast<float>(key_of_rank(indices, magnitudes, sample.rank));
    indices = magnitudes_reaching(values, magnitude_key(threshold));
    for (int times = 0; times < kDgcLowerings && 5 * std::ssize(indices) < 4 * sample.k; ++times) {
      threshold *= kDgcLowering;
      indices = magnitudes_reaching(values, magnitude_key(threshold));
    }
    keep_largest(indices, magnitudes, sample.k);
    put_counted_list(message, indices, values);
  }

 private:
  const Options& options_;
};

CodecSpec dgc_spec() {
  return {.name = "dgc",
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
          .feedback_is_optional = false};
}

}  // namespace

namespace laws {
namespace {

Fraction density_at(const Options& options, const Chunk& chunk) {
  const std::int64_t epoch = chunk.step / options.integer("epoch_steps");
  const std::int64_t epochs = options.integer("warmup_epochs");
  const std::vector<Fraction>& listed = options.shares("warmup_densities");
  if (epoch < epochs) {
    const double power = static_cast<double>(epoch + 1) / static_cast<double>(epochs + 1);
    const double billionths = 1e9 * std::pow(options.share("density").value(), power);
    return {std::llround(std::max(billionths, 1.0)), 1'000'000'000};
  }
  return epoch < std::ssize(listed) ? listed[epoch] : options.share("density");
}

bool dgc_is_dense(const Options& options, const Chunk& chunk) {
  return chunk.dimensions <= 1 || density_at(options, chunk).value() == 1;
}

Decoded dgc_round_trip(const Options& options, const Chunk& chunk, const Eigen::ArrayXf& values) {
  const std::int64_t d = chunk.size;
  const Fraction density = density_at(options, chunk);
  const std::int64_t k = density.ceiling_of(d);
  const std::int64_t wanted = std::max(options.share("sample").ceiling_of(d),
                                       divide_up(2 * density.denominator, density.numerator));
  const std::int64_t widest = d / std::min(wanted, d);
  const std::int64_t stride = widest % 2 == 1 ? widest : widest - 1;
  std::vector<float> sample;
  for (auto i = static_cast<std::int64_t>(chunk.own.bits(0) % stride); i < d; i += stride) {
    sample.push_back(std::abs(values[i]));
  }
  const auto place = sample.end() - density.ceiling_of(std::ssize(sample));
  std::ranges::nth_element(sample, place);
  float threshold = *place;
  for (int times = 0; times < 10 && 10 * (values.abs() >= threshold).count() < 8 * k; ++times) {
    threshold *= 0.8F;
  }

  std::vector<std::int64_t> reaching;
  for (std::int64_t i = 0; i < d; ++i) {
    if (std::abs(values[i]) >= threshold) {
      reaching.push_back(i);
    }
  }
  Decoded decoded{Eigen::ArrayXf::Zero(d)};
  decoded.listed = with_largest_keys(std::move(reaching), k,
                                     [&](std::int64_t i) { return std::abs(values[i]); });
  decoded.count = std::ssize(decoded.listed);
  decoded.values(decoded.listed) = values(decoded.listed);
  return decoded;
}

}  // namespace
}  // namespace laws
}  // namespace gradrig::reference

namespace gradrig {

void register_dgc(std::vector<Method>& all) {
  all.push_back(reference::codec_method(
      reference::dgc_spec(), make_codec<reference::SampledTopK>,
      {.dense = reference::laws::dgc_is_dense, .round_trip = reference::laws::dgc_round_trip}));
}

}  // namespace gradrig
