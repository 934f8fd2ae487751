// A codec's definition, written a second time from docs/reference/methods.md. Nothing in this
// folder, or in a namespace `laws`, may call into compressors/.
#pragma once

#include <algorithm>
#include <gradrig/codec.hpp>
#include <gradrig/eigen.hpp>

namespace gradrig::reference {

/// What a value must come back as.
struct Expected {
  double value;
  double bound = 0;
};

/// What a message stands for.
struct Decoded {
  Eigen::ArrayXf values;
  std::int64_t count = 0;              ///< How many values it holds.
  std::vector<std::int64_t> listed{};  ///< Their indices, if they mask a momentum.
};

/// Each law is optional. A missing one falls back to the reference's own format or codec, which is
/// enough if the GPU does not share that code.
struct CodecLaws {
  /// For a block of finite values. The blocks are the format's, or whole chunks if it is measured.
  std::vector<Expected> (*values)(const Options&, const Chunk&,
                                  const Eigen::ArrayXd& block) = nullptr;
  bool (*dense)(const Options&, const Chunk&) = nullptr;
  std::int64_t (*bytes)(const Options&, const Chunk&) = nullptr;
  std::int64_t (*block)(const Options&, const Chunk&) = nullptr;
  Decoded (*round_trip)(const Options&, const Chunk&, const Eigen::ArrayXf& values) = nullptr;
};

/// A codec as its laws define it.
class CodecFormula {
 public:
  /// The arguments must outlive this.
  CodecFormula(const CodecSpec& spec, const CodecLaws& laws, const Options& options, Codec& codec)
      : spec_(spec), laws_(laws), options_(options), codec_(codec) {}

  /// Whether the chunk bypasses the codec.
  [[nodiscard]] bool dense(const Chunk& chunk) const;
  /// Whether its scale comes from Codec::measure().
  [[nodiscard]] bool measured(const Chunk& chunk) const;
  /// The number of values that share a scale.
  [[nodiscard]] std::int64_t block(const Chunk& chunk) const;
  /// The message's length. Empty if that depends on the values.
  [[nodiscard]] std::optional<std::int64_t> bytes(const Chunk& chunk) const;
  /// Encodes and decodes.
  [[nodiscard]] Decoded round_trip(const Chunk& chunk, const Eigen::ArrayXf& values) const;

 private:
  const CodecSpec& spec_;
  const CodecLaws& laws_;
  const Options& options_;
  Codec& codec_;
};

/// A float32 tensor with the same values.
Tensor tensor_of(const Eigen::ArrayXf& values);

namespace laws {

/// The number of values that the options `k` and `density` keep.
std::int64_t values_kept(const Options& options, const Chunk& chunk);
/// The block length that the option `block` gives.
std::int64_t block_of(const Options& options, const Chunk& chunk);
std::int64_t blocks_in(const Options& options, const Chunk& chunk);
std::int64_t bytes_of_codes(std::int64_t bits, const Chunk& chunk);

/// The `k` of `indices` with the largest keys. Among equals the lower index wins.
template <typename KeyOf>
std::vector<std::int64_t> with_largest_keys(std::vector<std::int64_t> indices, std::int64_t k,
                                            KeyOf key_of) {
  k = std::min(k, std::ssize(indices));
  std::ranges::nth_element(indices, indices.begin() + k, std::greater(),
                           [&](std::int64_t i) { return std::pair(key_of(i), -i); });
  indices.resize(k);
  return indices;
}

}  // namespace laws
}  // namespace gradrig::reference
