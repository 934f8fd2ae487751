// Of each eight values, the one of largest magnitude is sent: all the values first, as float32, and
// then their places in their blocks, in three bits each.
#include <algorithm>
#include <cmath>
#include <gradrig/eigen.hpp>
#include <gradrig/plugin.hpp>
#include <gradrig/wire.hpp>

namespace {

using gradrig::Piece;
using gradrig::Tensor;

gradrig::Format format(const gradrig::Options& /*options*/, const Piece& piece) {
  const std::int64_t blocks = gradrig::divide_up(piece.size, 8);
  // The largest of eight has at least an eighth of their squared norm.
  return {.bytes = gradrig::packed_bytes(blocks, blocks, 3),
          .elements = blocks,
          .contraction = std::sqrt(7.0 / 8)};
}

class OneInEight final : public gradrig::Codec {
 public:
  void encode(const Piece& piece, const Tensor& values, const Tensor& message) override {
    const std::int64_t blocks = gradrig::divide_up(piece.size, 8);
    gradrig::CodeWriter places(bytes_of(message) + (4 * blocks), 3);
    for (std::int64_t b = 0; b < blocks; ++b) {
      const auto block =
          floats_of(values.slice(8 * b, std::min<std::int64_t>(8, piece.size - (8 * b))));
      Eigen::Index place = 0;
      block.abs().maxCoeff(&place);
      gradrig::put_scalar(bytes_of(message), b, block[place]);
      places.put(place);
    }
  }

  void decode(const Piece& piece, const Tensor& message, float sign, const Tensor& sum) override {
    const std::int64_t blocks = gradrig::divide_up(piece.size, 8);
    for (std::int64_t b = 0; b < blocks; ++b) {
      const std::uint32_t place = gradrig::code_at(bytes_of(message) + (4 * blocks), b, 3);
      floats_of(sum)[(8 * b) + place] += sign * gradrig::scalar_at(bytes_of(message), b);
    }
  }
};

}  // namespace

GRADRIG_PLUGIN(plugin) {
  plugin.designs.push_back({.name = "one-in-eight",
                            .summary = "The largest of each eight values",
                            .options = {},
                            .format = format,
                            .memory = gradrig::Design::Memory::residual});
  plugin.codecs["one-in-eight"] = gradrig::make_codec<OneInEight>;
}
