// Top-k: the values of largest magnitude, as a list.

#include "reference/codecs/lists.hpp"
#include "reference/method.hpp"

namespace gradrig::reference {
namespace {

Format topk_format(const Options& options, const Chunk& chunk) {
  const std::int64_t k = kept_count(options, chunk);
  return {.bytes = kListEntryBytes * k,
          .elements = k,
          .lossless = k == chunk.size,
          .contraction = left_by_largest(k, chunk)};
}

class TopK final : public ListCodec {
 public:
  void encode(const Chunk& /*chunk*/, const Tensor& values, const Tensor& message) override {
    const std::int64_t k = message.size() / kListEntryBytes;
    put_list(bytes_of(message), largest_magnitudes(values, k), values);
  }
};

CodecSpec topk_spec() {
  return {.name = "topk",
          .summary = "The values of largest magnitude",
          .options = count_options(),
          .format = topk_format,
          .message = CodecSpec::Message::list,
          .memory = CodecSpec::Memory::residual};
}

}  // namespace

namespace laws {
namespace {

std::int64_t topk_bytes(const Options& options, const Chunk& chunk) {
  return 8 * values_kept(options, chunk);
}

}  // namespace
}  // namespace laws
}  // namespace gradrig::reference

namespace gradrig {

void register_topk(std::vector<Method>& all) {
  all.push_back(reference::codec_method(reference::topk_spec(), make_codec<reference::TopK>,
                                        {.bytes = reference::laws::topk_bytes}));
}

}  // namespace gradrig
