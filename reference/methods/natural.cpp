// Natural compression: each value rounded at random to a power of two.
#include <bit>
#include <gradrig/eigen.hpp>
#include <gradrig/wire.hpp>

#include "compressors/codecs/shared_options.hpp"
#include "reference/codecs/levels.hpp"
#include "reference/method.hpp"

namespace gradrig::reference {
namespace {

Format natural_format(const Options& /*options*/, const Chunk& chunk) {
  return {.bytes = chunk.size + packed_bytes(0, chunk.size, 1),
          .elements = chunk.size,
          .growth = 2,
          .contraction = 1,
          .floor = kSmallestStep,
          .distribution = rounded_by_block(
              1, [](Span value) { return std::ldexp(1.0, std::max(std::ilogb(value[0]), -126)); })};
}

class Natural final : public Codec {
 public:
  void encode(const Chunk& chunk, const Tensor& values, const Tensor& message) override {
    std::uint8_t* exponents = bytes_of(message);
    CodeWriter signs(exponents + chunk.size, 1);
    for (std::int64_t i = 0; const float x : floats_of(values)) {
      const auto bits = std::bit_cast<std::uint32_t>(std::abs(x));
      const bool up = (chunk.own.bits(i) >> 41U) < (bits & 0x7F'FFFFU);
      exponents[i++] = static_cast<std::uint8_t>(std::min(254U, (bits >> 23U) + (up ? 1 : 0)));
      signs.put(x < 0 ? 1 : 0);
    }
  }

  void decode(const Chunk& chunk, const Tensor& message, float sign, const Tensor& sum) override {
    const std::uint8_t* exponents = bytes_of(message);
    for (std::int64_t i = 0; float& total : floats_of(sum)) {
      const std::uint32_t negative = code_at(exponents + chunk.size, i, 1);
      total +=
          sign * std::bit_cast<float>((negative << 31U) | (std::uint32_t{exponents[i++]} << 23U));
    }
  }
};

CodecSpec natural_spec() {
  return {.name = "natural",
          .summary = "Each value rounded at random to a power of two",
          .options = {},
          .format = natural_format};
}

}  // namespace

namespace laws {
namespace {

std::int64_t natural_bytes(const Options& /*options*/, const Chunk& chunk) {
  return chunk.size + bytes_of_codes(1, chunk);
}

}  // namespace
}  // namespace laws
}  // namespace gradrig::reference

namespace gradrig {

void register_natural(std::vector<Method>& all) {
  all.push_back(reference::codec_method(reference::natural_spec(), make_codec<reference::Natural>,
                                        {.bytes = reference::laws::natural_bytes}));
}

}  // namespace gradrig
