// A codec that sends its values as they are. Under all names but one, its kernels have a fault.
#include <cstring>
#include <gradrig/plugin.hpp>
#include <gradrig/wire.hpp>

namespace {

using gradrig::Chunk;
using gradrig::Tensor;

struct Dense final : gradrig::Codec {
  void encode(const Chunk& /*chunk*/, const Tensor& values, const Tensor& message) override {
    std::memcpy(message.data(), values.data(), values.bytes());
  }

  void decode(const Chunk& chunk, const Tensor& message, float sign, const Tensor& sum) override {
    for (std::int64_t i = 0; i < chunk.size; ++i) {
      static_cast<float*>(sum.data())[i] += sign * gradrig::scalar_at(bytes_of(message), i);
    }
  }
};

}  // namespace

GRADRIG_PLUGIN(plugin) {
  for (const char* name : {"sound", "racy", "misaligned", "overrun", "long-only"}) {
    plugin.designs.push_back(
        {.name = name,
         .summary = "Sends every value",
         .options = {},
         .format = [](const gradrig::Options&, const Chunk& chunk) {
           return gradrig::Format{
               .bytes = 4 * chunk.size, .elements = chunk.size, .lossless = true, .contraction = 0};
         }});
    plugin.codecs[name] = gradrig::make_codec<Dense>;
  }
}
