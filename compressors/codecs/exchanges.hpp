// Each exchange encodes a bucket's tensors, moves all their messages together, and leaves the mean,
// or the vote, in each tensor's result.
//
// Every wait but an exchange's last blocks the rank's thread. So a bucket has issued all its calls
// before the next one starts, and buckets in flight cannot interleave them.
#pragma once

#include <cstdint>
#include <functional>
#include <gradrig/wire.hpp>
#include <stdexcept>
#include <vector>

#include "compressors/codecs/bucket_context.hpp"

namespace gradrig {

using Exchange = std::function<Task(BucketContext&)>;
Exchange exchange_for(CodecSpec::Exchange kind);

/// Reduces the tensors that bypass the codec. Its one wait blocks the thread.
Task all_reduce_dense(BucketContext& context);

// The steps of the uneven gather, which the catalogue's variants rearrange.

/// The length of each tensor's list, rank after rank.
struct Counts {
  Tensor bytes;  ///< Stored on the host.

  std::int64_t operator[](std::int64_t index) const {
    if (kScalarBytes * index >= bytes.size()) {
      throw std::out_of_range("there are fewer counts than lists");
    }
    return scalar_at<std::uint32_t>(bytes_of(bytes), index);
  }
};
/// Returns this rank's counts, as bytes on the device.
Tensor encode_lists(BucketContext& context);
Counts download_counts(const BucketContext& context, const Tensor& counts);
/// Encodes, and then tells every rank every count.
Task exchange_counts(BucketContext& context, Counts& counts);
/// Indices and values travel in one padded gather, and are added into one buffer.
Task gather_lists(BucketContext& context, const Counts& counts);

}  // namespace gradrig
