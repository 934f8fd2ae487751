// PyTorch's two 8-bit quantisation hooks.
#include <gradrig/eigen.hpp>
#include <gradrig/wire.hpp>

#include "compressors/codecs/shared_options.hpp"
#include "reference/codecs/blocks.hpp"
#include "reference/codecs/levels.hpp"
#include "reference/method.hpp"

namespace gradrig::reference {
namespace {

// A step is at most 2/255 of the block's largest magnitude, and a value is off by half a step.
Format affine_format(std::int64_t length, const Chunk& chunk) {
  return {.bytes = packed_bytes(2 * divide_up(chunk.size, length), chunk.size, 8),
          .elements = chunk.size,
          .growth = 2,
          .contraction = root(length) * ((1.0 / 255) + (2 * kOfScale)),
          .floor = kSmallestAffineStep / 2};
}

/// PyTorch's quantisers: a step and a zero point, over a range that includes zero.
template <bool PerChannel>
class Affine final : public Codec {
 public:
  explicit Affine(const HookSetup& setup) : options_(setup.options) {}

  void encode(const Chunk& chunk, const Tensor& values, const Tensor& message) override {
    blocks(chunk).encode(
        chunk, values, message,
        [](const Eigen::Map<Eigen::ArrayXf>& block, std::uint8_t* scalars) {
          const float low = std::min(block.minCoeff(), 0.0F);
          const float high = std::max(block.maxCoeff(), 0.0F);
          const float step = std::max((high - low) / 255, kSmallestAffineStep);
          put_scalar(scalars, 0, step);
          put_scalar(scalars, 1, std::min(std::nearbyint(std::abs(low) / step), 255.0F));
        },
        [](Scalars scalars, float x, std::int64_t /*index*/) {
          return std::clamp(std::nearbyint(x / scalar_at(scalars, 0)) + scalar_at(scalars, 1), 0.0F,
                            255.0F);
        });
  }

  void decode(const Chunk& chunk, const Tensor& message, float sign, const Tensor& sum) override {
    blocks(chunk).decode(chunk, message, sign, sum, [](Scalars scalars, std::uint32_t code) {
      return scalar_at(scalars, 0) * (static_cast<float>(code) - scalar_at(scalars, 1));
    });
  }

 private:
  [[nodiscard]] Blocks blocks(const Chunk& chunk) const {
    return {PerChannel ? block_length(options_, chunk) : chunk.size, 2 * kScalarBytes, 8};
  }

  const Options& options_;
};

CodecSpec per_tensor_spec() {
  return {.name = "quantize-per-tensor",
          .summary = "PyTorch's 8-bit hook, with one scale and zero point for the bucket",
          .options = {},
          .format = [](const Options& /*options*/,
                       const Chunk& chunk) { return affine_format(chunk.size, chunk); },
          .whole_bucket = true};
}

CodecSpec per_channel_spec() {
  return {.name = "quantize-per-channel",
          .summary = "The same, with a scale and zero point for each block",
          .options = {[] {
            Option block = block_option("512", "", {"512", "1", "7"});
            block.alias = "bucket_size";
            return block;
          }()},
          .format =
              [](const Options& options, const Chunk& chunk) {
                return affine_format(block_length(options, chunk), chunk);
              },
          .whole_bucket = true};
}

}  // namespace

namespace laws {
namespace {

std::int64_t per_tensor_bytes(const Options& /*options*/, const Chunk& chunk) {
  return 8 + chunk.size;
}

std::int64_t per_channel_bytes(const Options& options, const Chunk& chunk) {
  return (8 * blocks_in(options, chunk)) + chunk.size;
}

}  // namespace
}  // namespace laws
}  // namespace gradrig::reference

namespace gradrig {

void register_affine(std::vector<Method>& all) {
  all.push_back(reference::codec_method(reference::per_tensor_spec(),
                                        make_codec<reference::Affine<false>>,
                                        {.bytes = reference::laws::per_tensor_bytes}));
  all.push_back(reference::codec_method(reference::per_channel_spec(),
                                        make_codec<reference::Affine<true>>,
                                        {.bytes = reference::laws::per_channel_bytes}));
}

}  // namespace gradrig
