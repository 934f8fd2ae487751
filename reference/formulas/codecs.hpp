// The sizes and constants that both back ends' codecs share, written a second time from
// docs/codecs.md. Nothing in this folder may call into compressors/.
#pragma once

#include <gradrig/codec.hpp>
#include <gradrig/eigen.hpp>

namespace gradrig::reference {

/// What a message stands for.
struct Decoded {
  Eigen::ArrayXf values;
  std::int64_t count = 0;              ///< How many values it holds.
  std::vector<std::int64_t> listed{};  ///< Their indices, where a momentum is masked by them.
};

/// One of the built-in codecs.
class CodecFormula {
 public:
  /// The arguments must outlive this. `codec` is the reference's, which no GPU code shares.
  /// So is the format of a `method`, whose sizes are therefore not written again.
  CodecFormula(const CodecSpec& spec, bool method, const Options& options, Codec& codec)
      : name_(spec.name), method_(method ? &spec : nullptr), options_(options), codec_(codec) {}

  /// Whether the chunk bypasses the codec.
  [[nodiscard]] bool dense(const Chunk& chunk) const;
  /// Whether its scale comes from Codec::measure().
  [[nodiscard]] bool measured(const Chunk& chunk) const;
  /// The values that share a scale.
  [[nodiscard]] std::int64_t block(const Chunk& chunk) const;
  /// Of the message. Empty if that depends on the values.
  [[nodiscard]] std::optional<std::int64_t> bytes(const Chunk& chunk) const;
  /// Encodes and decodes.
  [[nodiscard]] Decoded round_trip(const Chunk& chunk, const Eigen::ArrayXf& values) const;

 private:
  [[nodiscard]] std::int64_t kept(const Chunk& chunk) const;
  [[nodiscard]] Fraction dgc_density(const Chunk& chunk) const;
  [[nodiscard]] Decoded dgc(const Chunk& chunk, const Eigen::ArrayXf& values) const;
  [[nodiscard]] Decoded randomk(const Chunk& chunk, const Eigen::ArrayXf& values) const;
  [[nodiscard]] Decoded block_quant(const Chunk& chunk, const Eigen::ArrayXf& values) const;

  std::string_view name_;
  const CodecSpec* method_;
  const Options& options_;
  Codec& codec_;
};

/// A float32 tensor with the same values.
Tensor tensor_of(const Eigen::ArrayXf& values);

}  // namespace gradrig::reference
