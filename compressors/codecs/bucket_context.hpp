#pragma once

#include <gradrig/hook.hpp>
#include <optional>
#include <span>
#include <vector>

#include "compressors/codecs/arithmetic.hpp"
#include "compressors/codecs/composition.hpp"

namespace gradrig {

/// Values that this rank has encoded, and their message.
struct Encoded {
  Chunk chunk;
  Tensor values;
  Tensor message;
};

/// A unit's working data for one step. None of it is state, so the step can still be skipped.
struct CompressedTensor : CodedUnit {
  Tensor values{};          ///< What the rank has to send.
  Tensor momentum{};        ///< The new momentum, under DGC's memory.
  Tensor result{};          ///< Zero until the exchange has filled it.
  Tensor owned_residual{};  ///< The residual, if any, that all-to-all adds before it encodes again.

  std::vector<Encoded> sent{};
  std::optional<Encoded> relayed{};  ///< All-to-all's second encoding.
  std::int64_t sent_bytes = 0;
  std::int64_t sent_elements = 0;
};

/// What one rank's memory and exchange work with, in one bucket.
struct BucketContext {
  const Composition& parts;
  Codec& codec;
  Arithmetic& arithmetic;
  Device& device;
  State& state;
  Bucket& bucket;
  Group& group;
  std::int64_t iteration;
  std::span<CompressedTensor> tensors{};
  /// Bytes that travelled only to make the ranks' messages equally long.
  std::int64_t padding = 0;
};

}  // namespace gradrig
