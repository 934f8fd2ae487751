// QSGD: levels of each block's norm, rounded at random.
#include <gradrig/eigen.hpp>
#include <gradrig/wire.hpp>

#include "compressors/codecs/shared_options.hpp"
#include "reference/codecs/blocks.hpp"
#include "reference/codecs/levels.hpp"
#include "reference/method.hpp"
#include "sim/base/vectors.hpp"

namespace gradrig::reference {
namespace {

Format qsgd_format(const Options& options, const Chunk& chunk) {
  const std::int64_t length = block_length(options, chunk);
  const std::int64_t blocks = divide_up(chunk.size, length);
  const auto levels = static_cast<double>(options.integer("levels"));
  return {.bytes = packed_bytes(blocks, chunk.size, qsgd_bits(options.integer("levels"))),
          .elements = chunk.size,
          .summed_scales = blocks,
          .growth = root(length),
          .contraction = root(length) * ((1 / levels) + kOfScale),
          .distribution = rounded_by_block(
              length, [=](Span block) { return static_cast<float>(norm(block)) / levels; })};
}

class Qsgd final : public Codec {
 public:
  explicit Qsgd(const HookSetup& setup)
      : options_(setup.options), levels_(static_cast<float>(options_.integer("levels"))) {}

  void encode(const Chunk& chunk, const Tensor& values, const Tensor& message) override {
    blocks(chunk).encode(
        chunk, values, message,
        [](const Eigen::Map<Eigen::ArrayXf>& block, std::uint8_t* scalars) {
          put_scalar(scalars, 0, static_cast<float>(block.cast<double>().matrix().norm()));
        },
        [&](Scalars scalars, float x, std::int64_t i) {
          const float norm = scalar_at(scalars, 0);
          const float scaled = norm == 0 ? 0 : std::min(levels_, (std::abs(x) / norm) * levels_);
          return levels_ + std::copysign(round_randomly(scaled, chunk, i), x);
        });
  }

  void decode(const Chunk& chunk, const Tensor& message, float sign, const Tensor& sum) override {
    blocks(chunk).decode(chunk, message, sign, sum, [&](Scalars scalars, std::uint32_t code) {
      return ((static_cast<float>(code) - levels_) / levels_) * scalar_at(scalars, 0);
    });
  }

 private:
  [[nodiscard]] Blocks blocks(const Chunk& chunk) const {
    return {block_length(options_, chunk), kScalarBytes,
            qsgd_bits(static_cast<std::int64_t>(levels_))};
  }

  const Options& options_;
  float levels_;
};

CodecSpec qsgd_spec() {
  return {.name = "qsgd",
          .summary = "Each block's norm, and levels of it rounded at random",
          .options = {{"levels",
                       Option::Integer{1, 32'767},
                       "127",
                       "Levels on each side of zero",
                       {"127", "1", "3", "128", "32767"}},
                      block_option("128", "", {"128", "1", "7", "1000"})},
          .format = qsgd_format};
}

}  // namespace

namespace laws {
namespace {

std::int64_t qsgd_bytes(const Options& options, const Chunk& chunk) {
  const double bits = std::ceil(std::log2((2 * options.integer("levels")) + 1));
  return (4 * blocks_in(options, chunk)) + bytes_of_codes(static_cast<std::int64_t>(bits), chunk);
}

}  // namespace
}  // namespace laws
}  // namespace gradrig::reference

namespace gradrig {

void register_qsgd(std::vector<Method>& all) {
  all.push_back(reference::codec_method(reference::qsgd_spec(), make_codec<reference::Qsgd>,
                                        {.bytes = reference::laws::qsgd_bytes}));
}

}  // namespace gradrig
