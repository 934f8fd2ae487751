#include <gradrig/codec.cuh>
#include <gradrig/plugin.hpp>

namespace {

namespace gpu = gradrig::gpu;
using gradrig::Piece;
using gradrig::Tensor;

__global__ void encode_kernel(std::int64_t /*threads*/, std::uint8_t* message, const float* values,
                              std::int64_t size) {
  const std::int64_t blocks = gradrig::divide_up(size, 8);
  gpu::put_own_codes(message + (4 * blocks), 3, blocks, [&](std::int64_t b) {
    const float* block = values + (8 * b);
    int place = 0;
    for (int i = 1; i < 8 && (8 * b) + i < size; ++i) {
      place = fabsf(block[i]) > fabsf(block[place]) ? i : place;
    }
    gradrig::put_scalar(message, b, block[place]);
    return place;
  });
}

__global__ void decode_kernel(std::int64_t blocks, float* sum, const std::uint8_t* message,
                              float sign) {
  if (const std::int64_t b = gpu::element_index(); b < blocks) {
    sum[(8 * b) + gradrig::code_at(message + (4 * blocks), b, 3)] +=
        sign * gradrig::scalar_at(message, b);
  }
}

class OneInEight final : public gpu::DeviceCodec {
 public:
  using DeviceCodec::DeviceCodec;

  void encode(const Piece& piece, const Tensor& values, const Tensor& message) override {
    run(encode_kernel, gradrig::divide_up(piece.size, 8 * gpu::kCodesPerThread), bytes_of(message),
        gpu::floats_of(values), piece.size);
  }

  void decode(const Piece& piece, const Tensor& message, float sign, const Tensor& sum) override {
    run(decode_kernel, gradrig::divide_up(piece.size, 8), gpu::floats_of(sum), bytes_of(message),
        sign);
  }
};

}  // namespace

GRADRIG_PLUGIN(plugin) { plugin.codecs["one-in-eight"] = gradrig::make_codec<OneInEight>; }
