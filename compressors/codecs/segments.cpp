#include "compressors/codecs/segments.hpp"

#include <gradrig/wire.hpp>

#include "compressors/codecs/messages.hpp"
#include "sim/collectives/sub_group.hpp"
#include "sim/collectives/trimmed_all_to_all.hpp"

namespace gradrig {
namespace {

/// Buffers of messages have a row for each sender or receiver, which holds one owner's segments.
class Segments {
 public:
  explicit Segments(BucketContext& context)
      : context_(context),
        sums_(context.bucket.scratch("segment sums", DType::float32, context.bucket.layout.size)) {
    // Rank 0's segments are the longest.
    for (const CompressedTensor& tensor : context.tensors) {
      width_ += longest_.emplace_back(bytes(segment_of(tensor, tensor.chunk, 0)));
      owners_ =
          std::max(owners_, static_cast<int>(divide_up(tensor.chunk.size, segment_length(tensor))));
    }
  }

  [[nodiscard]] std::int64_t width() const { return width_; }
  /// The number of ranks that own a segment. Higher ranks own nothing.
  [[nodiscard]] int owners() const { return owners_; }

  /// A send buffer, zeroed so that its padding is defined.
  [[nodiscard]] Tensor outgoing(const std::string& name, int rows) const {
    const Tensor all = incoming(name, rows);
    context_.device.zero(all);
    context_.padding += all.size();
    return all;
  }
  [[nodiscard]] Tensor incoming(const std::string& name, int rows) const {
    return byte_scratch(context_, name, width_ * rows);
  }

  /// Calls `visit(tensor, segment, message)` for each of the owner's segments that is not empty.
  template <typename Visit>
  void for_each(int owner, const Tensor& messages, int row, Visit visit) const {
    Cursor cursor(messages, row * width_);
    for (std::size_t i = 0; i < longest_.size(); ++i) {
      CompressedTensor& tensor = context_.tensors[i];
      if (const std::int64_t length = segment_length(tensor); owner * length < tensor.chunk.size) {
        const Chunk segment = segment_of(tensor, tensor.chunk, owner);
        visit(tensor, segment, cursor.take(segment.size == length ? longest_[i] : bytes(segment)));
      }
    }
  }

  void encode_own(int owner, const Tensor& messages, int row) const {
    for_each(owner, messages, row,
             [&](CompressedTensor& tensor, const Chunk& segment, const Tensor& message) {
               tensor.sent.push_back(
                   {segment, tensor.values.slice(segment.first, segment.size), message});
               encode(tensor, tensor.sent.back(), "/" + std::to_string(owner));
               tensor.sent_elements += segment.size;
             });
  }

  /// Adds up the rows `first`, `first + stride` and so on. sum_of() then has the result.
  void add_up(int owner, const Tensor& messages, int first, int stride, int count) const {
    for_each(owner, messages, first,
             [&](const CompressedTensor& tensor, const Chunk& segment, const Tensor& /*message*/) {
               context_.device.zero(sum_of(tensor, segment));
             });
    for (int i = 0; i < count; ++i) {
      for_each(owner, messages, first + (i * stride),
               [&](const CompressedTensor& tensor, const Chunk& segment, const Tensor& message) {
                 context_.codec.decode(segment, message, 1, sum_of(tensor, segment));
               });
    }
  }
  [[nodiscard]] Tensor sum_of(const CompressedTensor& tensor, const Chunk& segment) const {
    return sums_.slice(tensor.place.offset + segment.first, segment.size);
  }

  /// Encodes the owner's sum, with draws and a scale of its own.
  void relay(CompressedTensor& tensor, int owner, const Tensor& message) const {
    Chunk segment =
        segment_of(tensor,
                   context_.parts.chunk_of(tensor.place, tensor.chunk.dtype, context_.iteration,
                                           context_.group.rank(), context_.group.size(), 1),
                   owner);
    const Tensor sum = sum_of(tensor, segment);
    if (tensor.format.measured) {
      segment.scale = segment.own_scale =
          context_.bucket.scratch(second_scale_name(tensor), DType::float32, 1);
      context_.codec.measure(segment, sum);
      context_.bucket.evidence[second_scale_name(tensor)] = segment.own_scale;
    }
    encode(tensor, tensor.relayed.emplace(Encoded{segment, sum, message}),
           "/again/" + std::to_string(owner));
  }

 private:
  [[nodiscard]] std::int64_t bytes(const Chunk& segment) const {
    return context_.parts.spec.format(context_.parts.options, segment).bytes;
  }

  void encode(CompressedTensor& tensor, const Encoded& encoded, const std::string& suffix) const {
    context_.codec.encode(encoded.chunk, encoded.values, encoded.message);
    note_message(context_, tensor, suffix, encoded.message);
    context_.padding -= encoded.message.size();
  }

  BucketContext& context_;
  Tensor sums_;
  std::vector<std::int64_t> longest_;  ///< Each tensor's longest message, in bytes.
  std::int64_t width_ = 0;
  int owners_ = 0;
};

/// Gives every rank the owners' sums, divided by the number of ranks.
Task gather_means(BucketContext& context, const Segments& segments) {
  const int ranks = context.group.size();
  std::int64_t width = 0;
  for (const CompressedTensor& tensor : context.tensors) {
    width += segment_of(tensor, tensor.chunk, 0).size;
  }
  const Tensor own = context.bucket.scratch("means", DType::float32, width);
  context.device.zero(own);
  context.padding += kScalarBytes * width;
  for (Cursor cursor(own); CompressedTensor & tensor : context.tensors) {
    const Chunk segment = segment_of(tensor, tensor.chunk, context.group.rank());
    context.device.copy(cursor.take(segment.size), segments.sum_of(tensor, segment));
    tensor.sent_bytes += kScalarBytes * segment.size;
    context.padding -= kScalarBytes * segment.size;
  }
  context.arithmetic.divide(own, ranks);
  const Tensor all =
      gather_space(context, "gathered", own.view_as(DType::uint8)).view_as(DType::float32);
  co_await context.group.all_gather(all, own);
  for (int owner = 0; owner < ranks; ++owner) {
    for (Cursor cursor(all, owner * width); const CompressedTensor& tensor : context.tensors) {
      const Chunk segment = segment_of(tensor, tensor.chunk, owner);
      context.device.copy(tensor.result.slice(segment.first, segment.size),
                          cursor.take(segment.size));
    }
  }
}

}  // namespace

Task reduce_by_segments(BucketContext& context) {
  const int ranks = context.group.size();
  const int rank = context.group.rank();
  const Segments segments(context);
  // Do not store padding for ranks that own nothing, since it grows with the square of the ranks.
  const SharedGatherBuffers* host = SharedGatherBuffers::of(context.device);
  const int receivers = host != nullptr && host->holds_all_ranks() ? segments.owners() : ranks;
  const Operands messages{segments.outgoing("messages", receivers),
                          segments.incoming("incoming", rank < receivers ? ranks : 0)};
  context.padding += segments.width() * (ranks - receivers);
  for (int owner = 0; owner < segments.owners(); ++owner) {
    segments.encode_own(owner, messages.input, owner);
  }
  co_await blocking(trimmed_all_to_all(context.group, segments.width(), messages));

  const Tensor relayed = segments.outgoing("relayed", 1);
  segments.add_up(rank, messages.output, 0, 1, rank < segments.owners() ? ranks : 0);
  segments.for_each(rank, relayed, 0,
                    [&](CompressedTensor& tensor, const Chunk& segment, const Tensor& message) {
                      const Tensor mean = segments.sum_of(tensor, segment);
                      context.arithmetic.divide(mean, ranks);
                      if (!tensor.owned_residual.empty()) {
                        context.arithmetic.blend(mean, 1, mean, 1, tensor.owned_residual);
                      }
                      segments.relay(tensor, rank, message);
                    });
  const Tensor gathered = gather_space(context, "gathered", relayed);
  co_await context.group.all_gather(gathered, relayed);
  decode_gathered(context, [&] {
    for (int owner = 0; owner < segments.owners(); ++owner) {
      segments.for_each(
          owner, gathered, owner,
          [&](const CompressedTensor& tensor, const Chunk& segment, const Tensor& message) {
            context.codec.decode(segment, message, 1,
                                 tensor.result.slice(segment.first, segment.size));
          });
    }
  });
}

Task reduce_in_two_levels(BucketContext& context) {
  const int ranks = context.group.size();
  const int rank = context.group.rank();
  const int per_node = ranks_per_node(context.parts.options, ranks);
  const int nodes = ranks / per_node;
  const Segments segments(context);

  // In each node, the rank with an owner's local index collects that owner's segments.
  const Tensor outgoing = segments.outgoing("messages", ranks);
  const Tensor incoming = segments.incoming("incoming", ranks);
  for (int owner = 0; owner < ranks; ++owner) {
    segments.encode_own(owner, outgoing, (owner % per_node * nodes) + (owner / per_node));
  }
  const SubGroup within_node(context.group, per_node, 1);
  co_await blocking(within_node.all_to_all(incoming, outgoing));

  const Tensor relayed = segments.outgoing("relayed", nodes);
  const Tensor received = segments.incoming("received", nodes);
  for (int node = 0; node < nodes; ++node) {
    const int owner = (node * per_node) + (rank % per_node);
    segments.add_up(owner, incoming, node, nodes, per_node);
    segments.for_each(owner, relayed, node,
                      [&](CompressedTensor& tensor, const Chunk& /*segment*/,
                          const Tensor& message) { segments.relay(tensor, owner, message); });
  }
  const SubGroup between_nodes(context.group, nodes, per_node);
  co_await blocking(between_nodes.all_to_all(received, relayed));

  segments.add_up(rank, received, 0, 1, nodes);
  co_await gather_means(context, segments);
}

}  // namespace gradrig
