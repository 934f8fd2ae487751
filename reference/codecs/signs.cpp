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

/// Adds `value(index, negative)` to each element of the sum.
template <typename Value>
void add_by_sign(const Tensor& sum, const Tensor& message, std::int64_t scales, Value value) {
  const std::uint8_t* signs = bytes_of(message) + (kScalarBytes * scales);
  for (std::int64_t i = 0; float& total : floats_of(sum)) {
    total += value(i, code_at(signs, i, 1) == 1);
    ++i;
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
    add_by_sign(sum, message, Scaled ? 1 : 0,
                [=](std::int64_t /*index*/, bool negative) { return negative ? -scale : scale; });
  }
};

class OneBit final : public Codec {
 public:
  explicit OneBit(const HookSetup& setup) : options_(setup.options) {}

  void encode(const Chunk& chunk, const Tensor& values, const Tensor& message) override {
    const std::int64_t groups = onebit_groups(options_, chunk);
    Eigen::ArrayXd sums = Eigen::ArrayXd::Zero(2 * groups);
    Eigen::ArrayXd counts = sums;
    for (std::int64_t i = 0; const float x : floats_of(values)) {
      const std::int64_t kind = class_of(i++, groups, x < 0);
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
    add_by_sign(sum, message, 2 * groups, [&](std::int64_t i, bool negative) {
      return sign * scalar_at(bytes_of(message), class_of(i, groups, negative));
    });
  }

 private:
  static std::int64_t class_of(std::int64_t index, std::int64_t groups, bool negative) {
    return (2 * (index % groups)) + (negative ? 0 : 1);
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
