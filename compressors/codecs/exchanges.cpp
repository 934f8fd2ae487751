#include "compressors/codecs/exchanges.hpp"

#include <algorithm>
#include <array>
#include <gradrig/wire.hpp>

#include "compressors/codecs/messages.hpp"
#include "compressors/codecs/segments.hpp"

namespace gradrig {
namespace {

/// Returns the messages, end to end.
Tensor encode_all(BucketContext& context) {
  std::int64_t size = 0;
  for (const CompressedTensor& tensor : context.tensors) {
    size += tensor.format.bytes;
  }
  Tensor messages = byte_scratch(context, "messages", size);
  Cursor cursor(messages);
  for (CompressedTensor& tensor : context.tensors) {
    tensor.sent = {{tensor.chunk, tensor.values, cursor.take(tensor.format.bytes)}};
    context.codec.encode(tensor.chunk, tensor.values, tensor.sent.front().message);
  }
  return messages;
}

void note_fixed_messages(const BucketContext& context) {
  for (CompressedTensor& tensor : context.tensors) {
    note_message(context, tensor, "", tensor.sent.front().message);
    tensor.sent_elements = tensor.format.elements;
  }
}

void decode_all(const BucketContext& context, Cursor& messages) {
  for (const CompressedTensor& tensor : context.tensors) {
    context.codec.decode(tensor.chunk, messages.take(tensor.format.bytes), 1, tensor.result);
  }
}

void conclude_sums(const BucketContext& context) {
  for (const CompressedTensor& tensor : context.tensors) {
    if (context.parts.spec.votes) {
      context.arithmetic.vote(tensor.result,
                              static_cast<float>(context.parts.options.integer("tie")));
    } else {
      context.arithmetic.divide(tensor.result, context.group.size());
    }
  }
}

Task all_reduce_messages(BucketContext& context) {
  const Tensor messages = encode_all(context).view_as(DType::float32);
  note_fixed_messages(context);
  // The rank's own messages are still needed for its residual.
  const Tensor sums = context.bucket.scratch("sums", DType::float32, messages.size());
  context.device.copy(sums, messages);
  co_await context.group.all_reduce(sums);
  Cursor cursor(sums.view_as(DType::uint8));
  decode_all(context, cursor);
  conclude_sums(context);
}

Task all_gather_messages(BucketContext& context) {
  const Tensor messages = encode_all(context);
  note_fixed_messages(context);
  const Tensor gathered = gather_space(context, "gathered", messages);
  co_await context.group.all_gather(gathered, messages);
  decode_gathered(context, [&] {
    Cursor cursor(gathered);
    for (int rank = 0; rank < context.group.size(); ++rank) {
      decode_all(context, cursor);
    }
  });
  conclude_sums(context);
}

Task gather_unevenly(BucketContext& context) {
  Counts counts;
  co_await exchange_counts(context, counts);
  co_await gather_lists(context, counts);
}

}  // namespace

Exchange exchange_for(CodecSpec::Exchange kind) {
  constexpr std::array kAll{all_reduce_messages, all_gather_messages, gather_unevenly,
                            reduce_by_segments, reduce_in_two_levels};
  return kAll[static_cast<std::size_t>(kind)];
}

Task all_reduce_dense(BucketContext& context) {
  std::int64_t size = 0;
  for (const CompressedTensor& tensor : context.tensors) {
    size += tensor.chunk.size;
  }
  const Tensor sums = context.bucket.scratch("dense", DType::float32, size);
  for (Cursor cursor(sums); CompressedTensor & tensor : context.tensors) {
    context.device.copy(cursor.take(tensor.chunk.size), tensor.values);
    tensor.sent_elements = tensor.chunk.size;
    tensor.sent_bytes += kScalarBytes * tensor.chunk.size;
  }
  co_await blocking(context.group.all_reduce(sums));
  for (Cursor cursor(sums); const CompressedTensor& tensor : context.tensors) {
    context.device.copy(tensor.result, cursor.take(tensor.chunk.size));
  }
  conclude_sums(context);
}

Tensor encode_lists(BucketContext& context) {
  encode_all(context);
  Tensor counts = byte_scratch(context, "count", kScalarBytes * std::ssize(context.tensors));
  for (Cursor cursor(counts); const CompressedTensor& tensor : context.tensors) {
    context.device.copy(cursor.take(kScalarBytes),
                        tensor.sent.front().message.slice(0, kScalarBytes));
  }
  return counts;
}

Counts download_counts(const BucketContext& context, const Tensor& counts) {
  return {counts.on_host() ? counts : context.device.download(counts)};
}

Task exchange_counts(BucketContext& context, Counts& counts) {
  const Tensor own = encode_lists(context);
  const Tensor all = gather_space(context, "counts", own);
  co_await blocking(context.group.all_gather(all, own));
  counts = download_counts(context, all);
}

Task gather_lists(BucketContext& context, const Counts& counts) {
  const int ranks = context.group.size();
  const std::size_t tensors = context.tensors.size();
  const auto list_bytes = [&](int rank, std::size_t tensor) {
    return kListEntryBytes * counts[static_cast<std::int64_t>((rank * tensors) + tensor)];
  };
  std::int64_t width = 0;
  for (int rank = 0; rank < ranks; ++rank) {
    std::int64_t bytes = 0;
    for (std::size_t i = 0; i < tensors; ++i) {
      bytes += list_bytes(rank, i);
    }
    width = std::max(width, bytes);
  }

  const Tensor own = byte_scratch(context, "lists", width);
  const Tensor gathered = gather_space(context, "gathered", own);
  Cursor cursor(own);
  context.padding = width;
  for (std::size_t i = 0; i < tensors; ++i) {
    CompressedTensor& tensor = context.tensors[i];
    const std::int64_t bytes = list_bytes(context.group.rank(), i);
    Tensor& message = tensor.sent.front().message;
    note_message(context, tensor, "", message.slice(0, kScalarBytes + bytes));
    message = message.slice(kScalarBytes, bytes);
    context.device.copy(cursor.take(bytes), message);
    tensor.sent_elements = bytes / kListEntryBytes;
    context.padding -= bytes;
  }
  context.device.zero(cursor.take(context.padding));
  co_await context.group.all_gather(gathered, own);

  decode_gathered(context, [&] {
    for (int rank = 0; rank < ranks; ++rank) {
      cursor = Cursor(gathered, rank * width);
      for (std::size_t i = 0; i < tensors; ++i) {
        const CompressedTensor& tensor = context.tensors[i];
        context.codec.decode(tensor.chunk, cursor.take(list_bytes(rank, i)), 1, tensor.result);
      }
    }
  });
  conclude_sums(context);
}

}  // namespace gradrig
