// A bit for each value: signSGD, Signum, EF-signSGD and 1-bit SGD.
#include <array>
#include <cmath>
#include <gradrig/eigen.hpp>
#include <gradrig/wire.hpp>

#include "compressors/codecs/shared_options.hpp"
#include "reference/method.hpp"
#include "sim/base/vectors.hpp"

namespace gradrig::reference {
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

/// Writes a bit for each value, after `scales` scalars. Zero counts as positive.
void put_signs(const Tensor& message, std::int64_t scales, const Tensor& values) {
  CodeWriter signs(bytes_of(message) + (kScalarBytes * scales), 1);
  for (const float x : floats_of(values)) {
    signs.put(x < 0 ? 1 : 0);
  }
}

/// Adds `value(bit)` to each element of the sum, in order.
template <typename Value>
void add_by_sign(const Tensor& sum, const Tensor& message, std::int64_t scales, Value value) {
  const std::uint8_t* signs = bytes_of(message) + (kScalarBytes * scales);
  for (std::int64_t i = 0; float& total : floats_of(sum)) {
    total += value(code_at(signs, i++, 1));
  }
}

template <bool Scaled>
class Signs final : public Codec {
 public:
  void encode(const Chunk& /*chunk*/, const Tensor& values, const Tensor& message) override {
    if (Scaled) {
      put_scalar(bytes_of(message), 0,
                 static_cast<float>(floats_of(values).abs().cast<double>().mean()));
    }
    put_signs(message, Scaled ? 1 : 0, values);
  }

  void decode(const Chunk& /*chunk*/, const Tensor& message, float sign,
              const Tensor& sum) override {
    const float scale = Scaled ? sign * scalar_at(bytes_of(message), 0) : sign;
    const std::array values{scale, -scale};
    add_by_sign(sum, message, Scaled ? 1 : 0, [&](std::uint32_t bit) { return values[bit]; });
  }
};

class OneBit final : public Codec {
 public:
  explicit OneBit(const HookSetup& setup) : options_(setup.options) {}

  void encode(const Chunk& chunk, const Tensor& values, const Tensor& message) override {
    const std::int64_t groups = onebit_groups(options_, chunk);
    Eigen::ArrayXd sums = Eigen::ArrayXd::Zero(2 * groups);
    Eigen::ArrayXd counts = sums;
    for (std::int64_t group = 0; const float x : floats_of(values)) {
      const std::int64_t kind = next_class(group, groups, x < 0 ? 1 : 0);
      sums[kind] += x;
      ++counts[kind];
    }
    for (std::int64_t kind = 0; kind < 2 * groups; ++kind) {
      put_scalar(bytes_of(message), kind,
                 static_cast<float>(sums[kind] / std::max(counts[kind], 1.0)));
    }
    put_signs(message, 2 * groups, values);
  }

  void decode(const Chunk& chunk, const Tensor& message, float sign, const Tensor& sum) override {
    const std::int64_t groups = onebit_groups(options_, chunk);
    std::int64_t group = 0;
    add_by_sign(sum, message, 2 * groups, [&, means = bytes_of(message)](std::uint32_t bit) {
      return sign * scalar_at(means, next_class(group, groups, bit));
    });
  }

 private:
  /// Values are dealt to the groups in turn, and a group's negative class comes first.
  static std::int64_t next_class(std::int64_t& group, std::int64_t groups, std::uint32_t sign_bit) {
    const std::int64_t kind = (2 * group) + 1 - sign_bit;
    group = group + 1 == groups ? 0 : group + 1;
    return kind;
  }

  const Options& options_;
};

CodecSpec signsgd_spec() {
  return {.name = "signsgd",
          .summary = "The majority vote of the ranks' signs",
          .options = {},
          .format = signs_format,
          .feedback_is_optional = false,
          .votes = true};
}

CodecSpec signum_spec() {
  return {.name = "signum",
          .summary = "The majority vote of the signs of the ranks' momenta",
          .options = {},
          .format = signs_format,
          .memory = CodecSpec::Memory::average,
          .feedback_is_optional = false,
          .votes = true};
}

CodecSpec ef_signsgd_spec() {
  return {.name = "ef-signsgd",
          .summary = "Signs and the mean magnitude, with error feedback",
          .options = {},
          .format = [](const Options& /*options*/,
                       const Chunk& chunk) { return scaled_signs_format(1, chunk); },
          .memory = CodecSpec::Memory::residual,
          .feedback_is_optional = false};
}

CodecSpec onebit_spec() {
  return {.name = "onebit",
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
          .memory = CodecSpec::Memory::residual};
}

}  // namespace

namespace laws {
namespace {

std::int64_t signs_bytes(const Options& /*options*/, const Chunk& chunk) {
  return bytes_of_codes(1, chunk);
}

std::int64_t scaled_signs_bytes(const Options& /*options*/, const Chunk& chunk) {
  return 4 + bytes_of_codes(1, chunk);
}

std::int64_t onebit_bytes(const Options& options, const Chunk& chunk) {
  return (8 * (options.choice("group") == "column" ? chunk.columns : 1)) + bytes_of_codes(1, chunk);
}

}  // namespace
}  // namespace laws
}  // namespace gradrig::reference

namespace gradrig {

void register_signs(std::vector<Method>& all) {
  all.push_back(reference::codec_method(reference::signsgd_spec(),
                                        make_codec<reference::Signs<false>>,
                                        {.bytes = reference::laws::signs_bytes}));
  all.push_back(reference::codec_method(reference::signum_spec(),
                                        make_codec<reference::Signs<false>>,
                                        {.bytes = reference::laws::signs_bytes}));
  all.push_back(reference::codec_method(reference::ef_signsgd_spec(),
                                        make_codec<reference::Signs<true>>,
                                        {.bytes = reference::laws::scaled_signs_bytes}));
  all.push_back(reference::codec_method(reference::onebit_spec(), make_codec<reference::OneBit>,
                                        {.bytes = reference::laws::onebit_bytes}));
}

}  // namespace gradrig
