#include <array>
#include <gradrig/eigen.hpp>
#include <gradrig/wire.hpp>

#include "compressors/codecs/specs.hpp"
#include "reference/codecs/codecs.hpp"

namespace gradrig::reference {
namespace {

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
  /// The values take turns with the groups, and a group's negative class comes first.
  static std::int64_t next_class(std::int64_t& group, std::int64_t groups, std::uint32_t sign_bit) {
    const std::int64_t kind = (2 * group) + 1 - sign_bit;
    group = group + 1 == groups ? 0 : group + 1;
    return kind;
  }

  const Options& options_;
};

}  // namespace

ByName<CodecFactory> sign_codecs() {
  return {{"signsgd", make_codec<Signs<false>>},
          {"signum", make_codec<Signs<false>>},
          {"ef-signsgd", make_codec<Signs<true>>},
          {"onebit", make_codec<OneBit>}};
}

}  // namespace gradrig::reference
