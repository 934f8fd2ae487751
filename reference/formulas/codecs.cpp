#include "reference/formulas/codecs.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace gradrig::reference {
namespace {

/// The `k` of `indices` with the largest keys. Among equals the lower index wins.
template <typename KeyOf>
std::vector<std::int64_t> top(std::vector<std::int64_t> indices, std::int64_t k, KeyOf key_of) {
  k = std::min(k, std::ssize(indices));
  std::ranges::nth_element(indices, indices.begin() + k, std::greater(),
                           [&](std::int64_t i) { return std::pair(key_of(i), -i); });
  indices.resize(k);
  return indices;
}

/// To the nearest number with so many significant bits, in steps of at least 2^`least`.
float nearest_float(float value, int bits, int least) {
  int exponent = 0;
  std::frexp(value, &exponent);
  const float step = std::ldexp(1.0F, std::max(exponent - bits, least));
  return std::nearbyint(value / step) * step;
}

}  // namespace

Tensor tensor_of(const Eigen::ArrayXf& values) {
  Tensor tensor = Tensor::uninitialized(DType::float32, values.size());
  floats_of(tensor) = values;
  return tensor;
}

bool CodecFormula::dense(const Chunk& chunk) const {
  if (method_ != nullptr) {
    return method_->format(options_, chunk).dense;
  }
  return name_ == "dgc" && (chunk.dimensions <= 1 || dgc_density(chunk).value() == 1);
}

bool CodecFormula::measured(const Chunk& chunk) const {
  return method_ != nullptr ? method_->format(options_, chunk).measured : name_ == "terngrad";
}

std::int64_t CodecFormula::block(const Chunk& chunk) const {
  if (method_ != nullptr) {
    return method_->format(options_, chunk).block;
  }
  const std::int64_t row = chunk.dimensions >= 2 ? chunk.columns : chunk.size;
  return options_.integer("block") == 0 ? row : options_.integer("block");
}

std::int64_t CodecFormula::kept(const Chunk& chunk) const {
  const std::int64_t share = options_.share("density").floor_of(chunk.size);
  return options_.integer("k") >= 0 ? options_.integer("k") : std::max<std::int64_t>(share, 1);
}

std::optional<std::int64_t> CodecFormula::bytes(const Chunk& chunk) const {
  if (method_ != nullptr) {
    return method_->format(options_, chunk).bytes;
  }
  const std::int64_t d = chunk.size;
  const auto codes = [&](std::int64_t bits) { return divide_up(bits * d, 8); };
  const auto blocks = [&] { return divide_up(d, block(chunk)); };
  if (name_ == "topk" || name_ == "randomk") {
    return (name_ == "topk" ? 8 : 4) * kept(chunk);
  }
  if (name_ == "qsgd") {
    const double bits = std::ceil(std::log2((2 * options_.integer("levels")) + 1));
    return (4 * blocks()) + codes(static_cast<std::int64_t>(bits));
  }
  if (name_ == "block-quant") {
    return (4 * blocks()) + codes(options_.choice("format") == "int4" ? 4 : 8);
  }
  if (name_ == "quantize-per-channel") {
    return (8 * blocks()) + d;
  }
  if (name_ == "onebit") {
    return (8 * (options_.choice("group") == "column" ? chunk.columns : 1)) + codes(1);
  }
  for (const auto& [name, size] : {std::pair("terngrad", 4 + codes(2)),
                                   {"natural", d + codes(1)},
                                   {"quantize-per-tensor", 8 + d},
                                   {"signsgd", codes(1)},
                                   {"signum", codes(1)},
                                   {"ef-signsgd", 4 + codes(1)}}) {
    if (name_ == name) {
      return size;
    }
  }
  return std::nullopt;
}

Decoded CodecFormula::round_trip(const Chunk& chunk, const Eigen::ArrayXf& values) const {
  if (name_ == "dgc") {
    return dgc(chunk, values);
  }
  if (name_ == "randomk") {
    return randomk(chunk, values);
  }
  if (name_ == "block-quant") {
    return block_quant(chunk, values);
  }
  if (name_ == "threshold") {
    const auto sent = values.abs() >= static_cast<float>(options_.number("threshold"));
    return {sent.select(values, 0), sent.count()};
  }
  const Tensor message = Tensor::zeros(DType::uint8, bytes(chunk).value_or(0));
  const Tensor sum = Tensor::zeros(DType::float32, chunk.size);
  codec_.encode(chunk, tensor_of(values), message);
  codec_.decode(chunk, message, 1, sum);
  return {floats_of(sum), name_ == "topk" ? kept(chunk) : chunk.size};
}

Fraction CodecFormula::dgc_density(const Chunk& chunk) const {
  const std::int64_t epoch = chunk.step / options_.integer("epoch_steps");
  const std::int64_t epochs = options_.integer("warmup_epochs");
  const std::vector<Fraction>& listed = options_.shares("warmup_densities");
  if (epoch < epochs) {
    const double power = static_cast<double>(epoch + 1) / static_cast<double>(epochs + 1);
    const double billionths = 1e9 * std::pow(options_.share("density").value(), power);
    return {std::llround(std::max(billionths, 1.0)), 1'000'000'000};
  }
  return epoch < std::ssize(listed) ? listed[epoch] : options_.share("density");
}

Decoded CodecFormula::dgc(const Chunk& chunk, const Eigen::ArrayXf& values) const {
  const std::int64_t d = chunk.size;
  const Fraction density = dgc_density(chunk);
  const std::int64_t k = density.ceiling_of(d);
  const std::int64_t wanted = std::max(options_.share("sample").ceiling_of(d),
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
  decoded.listed = top(std::move(reaching), k, [&](std::int64_t i) { return std::abs(values[i]); });
  decoded.count = std::ssize(decoded.listed);
  decoded.values(decoded.listed) = values(decoded.listed);
  return decoded;
}

Decoded CodecFormula::randomk(const Chunk& chunk, const Eigen::ArrayXf& values) const {
  const std::int64_t k = kept(chunk);
  const double gain =
      options_.flag("scaled") ? static_cast<double>(chunk.size) / static_cast<double>(k) : 1;
  std::vector<std::int64_t> all(chunk.size);
  std::iota(all.begin(), all.end(), 0);
  Decoded decoded{Eigen::ArrayXf::Zero(chunk.size), k};
  for (const std::int64_t i :
       top(std::move(all), k, [&](std::int64_t at) { return ~chunk.shared.bits(at); })) {
    decoded.values[i] = static_cast<float>(gain) * values[i];
  }
  return decoded;
}

Decoded CodecFormula::block_quant(const Chunk& chunk, const Eigen::ArrayXf& values) const {
  const std::string& format = options_.choice("format");
  const bool random = options_.choice("rounding") == "random";
  const bool integers = format.starts_with("int");
  const bool e5m2 = format == "e5m2";
  const float largest_integer = format == "int4" ? 7 : 127;
  const float largest_float = e5m2 ? 57'344 : 448;
  const float largest = integers ? largest_integer : largest_float;
  const std::int64_t length = block(chunk);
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

}  // namespace gradrig::reference
