#include "compressors/codecs/exchanges.hpp"

#include <algorithm>
#include <array>
#include <gradrig/wire.hpp>
#include <utility>

#include "sim/collectives/shared_gather_buffers.hpp"

namespace gradrig {
namespace {

/// Hands out consecutive parts of a tensor.
class Cursor {
 public:
  explicit Cursor(Tensor whole, std::int64_t start = 0) : whole_(std::move(whole)), next_(start) {}
  Tensor take(std::int64_t size) { return whole_.slice(std::exchange(next_, next_ + size), size); }

 private:
  Tensor whole_;
  std::int64_t next_;
};

Tensor byte_scratch(const Transfer& transfer, const std::string& name, std::int64_t size) {
  return transfer.bucket.scratch(name, DType::uint8, size);
}

/// Room for the output of an all-gather of `input`, which may only be read.
Tensor gather_space(const Transfer& transfer, const std::string& name, const Tensor& input) {
  const std::int64_t size = input.size() * transfer.group.size();
  Commons* commons = Commons::of(transfer.device);
  return commons == nullptr ? byte_scratch(transfer, name, size)
                            : commons->gather_space(transfer.bucket.layout.index, name, size);
}

/// Runs `decode`, which fills the results from what all ranks have gathered, unless another rank's
/// results will do.
template <typename Decode>
void decode_gathered(const Transfer& transfer, Decode decode) {
  Commons* commons = transfer.group.size() > 2 ? Commons::of(transfer.device) : nullptr;
  std::vector<Tensor>* shared =
      commons == nullptr ? nullptr : commons->results(transfer.bucket.layout.index);
  if (shared != nullptr && !shared->empty() && transfer.group.rank() != 0) {
    for (std::size_t i = 0; i < transfer.parcels.size(); ++i) {
      transfer.parcels[i].result.assign(shared->at(i));
    }
    return;
  }
  decode();
  if (shared != nullptr && shared->empty()) {
    for (const Parcel& parcel : transfer.parcels) {
      shared->push_back(parcel.result.copy_as(DType::float32));
    }
  }
}

void note_message(const Transfer& transfer, Parcel& parcel, const std::string& suffix,
                  const Tensor& message) {
  transfer.bucket.evidence[message_name(parcel) + suffix] = message;
  parcel.sent_bytes += message.size();
}

/// Returns the messages, end to end.
Tensor encode_all(Transfer& transfer) {
  std::int64_t size = 0;
  for (const Parcel& parcel : transfer.parcels) {
    size += parcel.format.bytes;
  }
  Tensor messages = byte_scratch(transfer, "messages", size);
  Cursor cursor(messages);
  for (Parcel& parcel : transfer.parcels) {
    parcel.sent = {{parcel.piece, parcel.values, cursor.take(parcel.format.bytes)}};
    transfer.codec.encode(parcel.piece, parcel.values, parcel.sent.front().message);
  }
  return messages;
}

void note_fixed_messages(const Transfer& transfer) {
  for (Parcel& parcel : transfer.parcels) {
    note_message(transfer, parcel, "", parcel.sent.front().message);
    parcel.sent_elements = parcel.format.elements;
  }
}

void decode_all(const Transfer& transfer, Cursor& messages) {
  for (const Parcel& parcel : transfer.parcels) {
    transfer.codec.decode(parcel.piece, messages.take(parcel.format.bytes), 1, parcel.result);
  }
}

void conclude_sums(const Transfer& transfer) {
  for (const Parcel& parcel : transfer.parcels) {
    if (transfer.parts.design.votes) {
      transfer.arithmetic.vote(parcel.result,
                               static_cast<float>(transfer.parts.options.integer("tie")));
    } else {
      transfer.arithmetic.divide(parcel.result, transfer.group.size());
    }
  }
}

Task all_reduce_messages(Transfer& transfer) {
  const Tensor messages = encode_all(transfer).view_as(DType::float32);
  note_fixed_messages(transfer);
  // The rank's own messages are still needed for its residual.
  const Tensor sums = transfer.bucket.scratch("sums", DType::float32, messages.size());
  transfer.device.copy(sums, messages);
  co_await transfer.group.all_reduce(sums);
  Cursor cursor(sums.view_as(DType::uint8));
  decode_all(transfer, cursor);
  conclude_sums(transfer);
}

Task all_gather_messages(Transfer& transfer) {
  const Tensor messages = encode_all(transfer);
  note_fixed_messages(transfer);
  const Tensor gathered = gather_space(transfer, "gathered", messages);
  co_await transfer.group.all_gather(gathered, messages);
  decode_gathered(transfer, [&] {
    Cursor cursor(gathered);
    for (int rank = 0; rank < transfer.group.size(); ++rank) {
      decode_all(transfer, cursor);
    }
  });
  conclude_sums(transfer);
}

Task gather_unevenly(Transfer& transfer) {
  Counts counts;
  co_await exchange_counts(transfer, counts);
  co_await gather_lists(transfer, counts);
}

/// Calls `visit(parcel, segment, message)` for each of the owner's segments that is not empty.
/// Their messages lie end to end in `messages`.
template <typename Visit>
void for_each_segment(const Transfer& transfer, int owner, Cursor messages, Visit visit) {
  for (Parcel& parcel : transfer.parcels) {
    if (const Piece segment = segment_of(parcel, parcel.piece, owner); segment.size > 0) {
      const Format format = transfer.parts.design.format(transfer.parts.options, segment);
      visit(parcel, segment, messages.take(format.bytes));
    }
  }
}

/// Each rank takes the mean of one segment of every unit, and encodes that again for all.
Task reduce_by_segments(Transfer& transfer) {
  const Composition& parts = transfer.parts;
  const int ranks = transfer.group.size();
  const int rank = transfer.group.rank();
  std::int64_t width = 0;  // Rank 0's segments are the longest.
  for (const Parcel& parcel : transfer.parcels) {
    width += parts.design.format(parts.options, segment_of(parcel, parcel.piece, 0)).bytes;
  }
  const Tensor outgoing = byte_scratch(transfer, "messages", width * ranks);
  const Tensor incoming = byte_scratch(transfer, "incoming", width * ranks);
  const Tensor relayed = byte_scratch(transfer, "relayed", width);
  transfer.device.zero(outgoing);
  transfer.device.zero(relayed);

  for (int owner = 0; owner < ranks; ++owner) {
    for_each_segment(transfer, owner, Cursor(outgoing, owner * width),
                     [&](Parcel& parcel, const Piece& segment, const Tensor& message) {
                       parcel.sent.push_back(
                           {segment, parcel.values.slice(segment.first, segment.size), message});
                       transfer.codec.encode(segment, parcel.sent.back().values, message);
                       note_message(transfer, parcel, "/" + std::to_string(owner), message);
                       parcel.sent_elements += segment.size;
                     });
  }
  co_await blocking(transfer.group.all_to_all(incoming, outgoing));

  const Tensor means =
      transfer.bucket.scratch("means", DType::float32, transfer.bucket.layout.size);
  const auto mean_of = [&](const Parcel& parcel, const Piece& segment) {
    return means.slice(parcel.place.offset, segment.size);
  };
  transfer.device.zero(means);
  for (int from = 0; from < ranks; ++from) {
    for_each_segment(transfer, rank, Cursor(incoming, from * width),
                     [&](const Parcel& parcel, const Piece& segment, const Tensor& message) {
                       transfer.codec.decode(segment, message, 1, mean_of(parcel, segment));
                     });
  }
  for_each_segment(
      transfer, rank, Cursor(relayed), [&](Parcel& parcel, Piece segment, const Tensor& message) {
        const Tensor mean = mean_of(parcel, segment);
        transfer.arithmetic.divide(mean, ranks);
        if (!parcel.owned_residual.empty()) {
          transfer.arithmetic.blend(mean, 1, mean, 1, parcel.owned_residual);
        }
        segment = segment_of(
            parcel, parts.piece_of(parcel.place, segment.dtype, transfer.iteration, rank, ranks, 1),
            rank);
        transfer.codec.encode(segment, mean, message);
        parcel.relayed = {segment, mean, message};
        note_message(transfer, parcel, "/again", message);
      });
  const Tensor gathered = gather_space(transfer, "gathered", relayed);
  co_await transfer.group.all_gather(gathered, relayed);
  for (int owner = 0; owner < ranks; ++owner) {
    for_each_segment(transfer, owner, Cursor(gathered, owner * width),
                     [&](const Parcel& parcel, const Piece& segment, const Tensor& message) {
                       transfer.codec.decode(segment, message, 1,
                                             parcel.result.slice(segment.first, segment.size));
                     });
  }
  transfer.padding = width * (ranks + 1);
  for (const Parcel& parcel : transfer.parcels) {
    for (const Encoded& encoded : parcel.sent) {
      transfer.padding -= encoded.message.size();
    }
    transfer.padding -= parcel.relayed ? parcel.relayed->message.size() : 0;
  }
}

}  // namespace

Exchange exchange_for(Design::Exchange kind) {
  constexpr std::array kAll{all_reduce_messages, all_gather_messages, gather_unevenly,
                            reduce_by_segments};
  return kAll[static_cast<std::size_t>(kind)];
}

Task all_reduce_dense(Transfer& transfer) {
  std::int64_t size = 0;
  for (const Parcel& parcel : transfer.parcels) {
    size += parcel.piece.size;
  }
  const Tensor sums = transfer.bucket.scratch("dense", DType::float32, size);
  for (Cursor cursor(sums); Parcel & parcel : transfer.parcels) {
    transfer.device.copy(cursor.take(parcel.piece.size), parcel.values);
    parcel.sent_elements = parcel.piece.size;
    parcel.sent_bytes += kScalarBytes * parcel.piece.size;
  }
  co_await blocking(transfer.group.all_reduce(sums));
  for (Cursor cursor(sums); const Parcel& parcel : transfer.parcels) {
    transfer.device.copy(parcel.result, cursor.take(parcel.piece.size));
  }
  conclude_sums(transfer);
}

Tensor encode_lists(Transfer& transfer) {
  encode_all(transfer);
  Tensor counts = byte_scratch(transfer, "count", kScalarBytes * std::ssize(transfer.parcels));
  for (Cursor cursor(counts); const Parcel& parcel : transfer.parcels) {
    transfer.device.copy(cursor.take(kScalarBytes),
                         parcel.sent.front().message.slice(0, kScalarBytes));
  }
  return counts;
}

Counts download_counts(const Transfer& transfer, const Tensor& counts) {
  return {counts.on_host() ? counts : transfer.device.download(counts)};
}

Task exchange_counts(Transfer& transfer, Counts& counts) {
  const Tensor own = encode_lists(transfer);
  const Tensor all = gather_space(transfer, "counts", own);
  co_await blocking(transfer.group.all_gather(all, own));
  counts = download_counts(transfer, all);
}

Task gather_lists(Transfer& transfer, const Counts& counts) {
  const int ranks = transfer.group.size();
  const std::size_t parcels = transfer.parcels.size();
  const auto list_bytes = [&](int rank, std::size_t parcel) {
    return kListEntryBytes * counts[static_cast<std::int64_t>((rank * parcels) + parcel)];
  };
  std::int64_t width = 0;
  for (int rank = 0; rank < ranks; ++rank) {
    std::int64_t bytes = 0;
    for (std::size_t i = 0; i < parcels; ++i) {
      bytes += list_bytes(rank, i);
    }
    width = std::max(width, bytes);
  }

  const Tensor own = byte_scratch(transfer, "lists", width);
  const Tensor gathered = gather_space(transfer, "gathered", own);
  Cursor cursor(own);
  transfer.padding = width;
  for (std::size_t i = 0; i < parcels; ++i) {
    Parcel& parcel = transfer.parcels[i];
    const std::int64_t bytes = list_bytes(transfer.group.rank(), i);
    Tensor& message = parcel.sent.front().message;
    note_message(transfer, parcel, "", message.slice(0, kScalarBytes + bytes));
    message = message.slice(kScalarBytes, bytes);
    transfer.device.copy(cursor.take(bytes), message);
    parcel.sent_elements = bytes / kListEntryBytes;
    transfer.padding -= bytes;
  }
  transfer.device.zero(cursor.take(transfer.padding));
  co_await transfer.group.all_gather(gathered, own);

  decode_gathered(transfer, [&] {
    for (int rank = 0; rank < ranks; ++rank) {
      cursor = Cursor(gathered, rank * width);
      for (std::size_t i = 0; i < parcels; ++i) {
        const Parcel& parcel = transfer.parcels[i];
        transfer.codec.decode(parcel.piece, cursor.take(list_bytes(rank, i)), 1, parcel.result);
      }
    }
  });
  conclude_sums(transfer);
}

}  // namespace gradrig
