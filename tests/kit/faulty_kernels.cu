// No fault here changes a result on the emulator.
#include <gradrig/codec.cuh>
#include <gradrig/plugin.hpp>

namespace {

namespace gpu = gradrig::gpu;
using gradrig::Chunk;
using gradrig::Tensor;

enum class Fault { none, race, misaligned, overrun, long_only };

__global__ void encode_kernel(std::int64_t size, std::uint8_t* message, const float* values,
                              Fault fault) {
  const std::int64_t i = gpu::element_index();
  if (fault == Fault::misaligned && i % 2 == 0 && i + 1 < size) {
    const float2 pair = *reinterpret_cast<const float2*>(values + i);
    gradrig::put_scalar(message, i, pair.x);
  } else if (i < size) {
    gradrig::put_scalar(message, i, values[i]);
  }
}

__global__ void decode_kernel(std::int64_t size, float* sum, const std::uint8_t* message,
                              float sign, Fault fault) {
  const std::int64_t i = gpu::element_index();
  if (i < size) {
    sum[i] += sign * gradrig::scalar_at(message, i);
  }
  const bool races = fault == Fault::race || (fault == Fault::long_only && i > 65'536);
  if ((races && i < size) || (fault == Fault::overrun && i == 0)) {
    sum[races ? 0 : size] *= sign * sign;
  }
}

template <Fault Planted>
struct Dense final : gpu::DeviceCodec {
  using DeviceCodec::DeviceCodec;

  void encode(const Chunk& chunk, const Tensor& values, const Tensor& message) override {
    encode_kernel<<<gradrig::divide_up(chunk.size, 128), 128, 0, device().stream()>>>(
        chunk.size, bytes_of(message), gpu::floats_of(values), Planted);
  }

  void decode(const Chunk& chunk, const Tensor& message, float sign, const Tensor& sum) override {
    run(decode_kernel, chunk.size, gpu::floats_of(sum), bytes_of(message), sign, Planted);
  }
};

}  // namespace

GRADRIG_PLUGIN(plugin) {
  plugin.codecs["sound"] = gradrig::make_codec<Dense<Fault::none>>;
  plugin.codecs["racy"] = gradrig::make_codec<Dense<Fault::race>>;
  plugin.codecs["misaligned"] = gradrig::make_codec<Dense<Fault::misaligned>>;
  plugin.codecs["overrun"] = gradrig::make_codec<Dense<Fault::overrun>>;
  plugin.codecs["long-only"] = gradrig::make_codec<Dense<Fault::long_only>>;
}
