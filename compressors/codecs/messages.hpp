// The buffers that exchanges keep their messages in.
#pragma once

#include <utility>

#include "compressors/codecs/bucket_context.hpp"
#include "sim/collectives/shared_gather_buffers.hpp"

namespace gradrig {

/// Hands out consecutive parts of a tensor.
class Cursor {
 public:
  explicit Cursor(Tensor whole, std::int64_t start = 0) : whole_(std::move(whole)), next_(start) {}
  Tensor take(std::int64_t size) { return whole_.slice(std::exchange(next_, next_ + size), size); }

 private:
  Tensor whole_;
  std::int64_t next_;
};

inline Tensor byte_scratch(const BucketContext& context, const std::string& name,
                           std::int64_t size) {
  return context.bucket.scratch(name, DType::uint8, size);
}

/// Room for the output of an all-gather of `input`. Ranks may share it, so they must only read it.
inline Tensor gather_space(const BucketContext& context, const std::string& name,
                           const Tensor& input) {
  const std::int64_t size = input.size() * context.group.size();
  SharedGatherBuffers* shared_buffers = SharedGatherBuffers::of(context.device);
  return shared_buffers == nullptr
             ? byte_scratch(context, name, size)
             : shared_buffers->gather_space(context.bucket.layout.index, name, size);
}

/// Runs `decode` to fill the results from the gathered messages, unless another rank's results can
/// be reused.
template <typename Decode>
void decode_gathered(const BucketContext& context, Decode decode) {
  const int ranks = context.group.size();
  SharedGatherBuffers* buffers = SharedGatherBuffers::of(context.device);
  if (buffers == nullptr || !buffers->shares_results(ranks)) {
    return decode();
  }
  std::vector<Tensor>& shared = buffers->results(context.bucket.layout.index);
  if (!shared.empty() && !buffers->decodes(context.group.rank(), ranks, context.iteration)) {
    for (std::size_t i = 0; i < context.tensors.size(); ++i) {
      context.tensors[i].result.assign(shared.at(i));
    }
    return;
  }
  decode();
  if (shared.empty()) {
    for (const CompressedTensor& tensor : context.tensors) {
      shared.push_back(tensor.result.copy_as(DType::float32));
    }
  }
}

inline void note_message(const BucketContext& context, CompressedTensor& tensor,
                         const std::string& suffix, const Tensor& message) {
  context.bucket.evidence[message_name(tensor) + suffix] = message;
  tensor.sent_bytes += message.size();
}

}  // namespace gradrig
