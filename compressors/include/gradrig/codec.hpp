// A compressor made of three parts: a codec, a memory and an exchange. A new one needs only a
// CodecSpec, and a Codec for each back end.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <gradrig/contract.hpp>
#include <gradrig/random.hpp>
#include <gradrig/setup.hpp>
#include <gradrig/tensor.hpp>
#include <limits>
#include <memory>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

namespace gradrig {

/// A vector that is encoded as one message: a parameter, a bucket, or a segment of either.
struct Chunk {
  int unit = 0;              ///< The parameter's id, or the bucket's index.
  std::int64_t size = 0;     ///< Never 0.
  std::int64_t columns = 0;  ///< The unit's columns, viewing it as its first dimension by the rest.
  std::int64_t first = 0;    ///< The chunk's offset in its unit, which indexes the random draws.
  std::size_t dimensions = 1;
  DType dtype = DType::float32;  ///< The bucket's dtype. The values are always float32.
  std::int64_t step = 0;         ///< Compressed iterations so far.
  int ranks = 1;
  CounterRng own{0};
  CounterRng shared{0};  ///< The same on every rank.
  /// If the format is `measured`: this rank's Codec::measure() result, and the scale to encode
  /// with, which is either that or the maximum over the ranks.
  Tensor own_scale{};
  Tensor scale{};
  std::array<std::int64_t, 2> sides{1, 1};  ///< The unit's first two dimensions, or 1 if absent.
};

/// Turns float32 values into bytes and back, on one back end. The values are finite, except that a
/// mean which is encoded again may have overflowed.
class Codec {
 public:
  virtual ~Codec() = default;

  /// Writes one float32 to `chunk.own_scale`. Called only if the format is `measured`.
  virtual void measure(const Chunk& /*chunk*/, const Tensor& /*values*/) {}
  /// `message` is uint8, as long as the format says, and need not be aligned.
  virtual void encode(const Chunk& chunk, const Tensor& values, const Tensor& message) = 0;
  /// Adds `sign`, which is 1 or -1, times the decoded values to `sum`.
  virtual void decode(const Chunk& chunk, const Tensor& message, float sign, const Tensor& sum) = 0;
};

using CodecFactory = std::function<std::unique_ptr<Codec>(const HookSetup&)>;

/// For a codec whose constructor takes a HookSetup, or nothing.
template <typename T>
std::unique_ptr<Codec> make_codec(const HookSetup& setup) {
  if constexpr (std::is_default_constructible_v<T>) {
    return std::make_unique<T>();
  } else {
    return std::make_unique<T>(setup);
  }
}

/// What a codec declares about one chunk. The hook's contract is derived from this.
struct Format {
  std::int64_t bytes = 0;     ///< The message's length. For a counted list, the longest.
  std::int64_t elements = 0;  ///< The number of values in the message.
  /// Leading float32 values of the message that are summed in float64, and so may differ by one
  /// unit in the last place between back ends. All else must be equal.
  std::int64_t summed_scales = 0;
  /// If not 0, the chunk can be split at multiples of this many values, as all-to-all needs.
  std::int64_t block = 0;
  bool measured = false;
  bool shares_scale = false;
  /// The chunk bypasses the codec, and is all-reduced uncompressed.
  bool dense = false;
  bool lossless = false;
  /// No scale or decoded value is more than this many times the largest value.
  double growth = 1;

  /// The error of n values x is at most `contraction` |x| + `floor` sqrt(n), in norm.
  double contraction = std::numeric_limits<double>::infinity();
  double floor = 0;
  /// A sharper bound, if there is one.
  std::function<double(std::span<const double> values)> error_bound{};
  /// If the contraction holds only on average: the most steps that a value waits to be sent.
  double patience = 0;
  std::function<std::vector<Distribution>(std::span<const double> values)> distribution{};
  /// Logged once if error feedback is on.
  std::string feedback_warning{};
};

/// A codec's declaration, with its default memory and exchange. Back ends implement it separately.
struct CodecSpec {
  enum class Message : std::uint8_t {
    packed,
    linear,        ///< float32 values, whose sum decodes to the sum.
    list,          ///< Ascending uint32 indices, then as many float32 values.
    counted_list,  ///< A uint32 count, then a list. Only the list is given to decode().
  };
  enum class Exchange : std::uint8_t {
    all_reduce,
    all_gather,
    uneven_gather,
    all_to_all,
    two_level,  ///< All-to-all within each node, and then between the nodes.
  };
  enum class Memory : std::uint8_t {
    none,
    residual,  ///< Error feedback.
    momentum,  ///< DGC's momentum correction and masking, ahead of a residual.
    average,   ///< Signum's moving average.
  };

  std::string name;
  std::string summary;
  /// The codec's own options. Those of the memory and the exchange are added to them.
  std::vector<Option> options;
  /// Throws UnsupportedError for a chunk that the options do not fit.
  std::function<Format(const Options&, const Chunk&)> format;
  Message message = Message::packed;
  Exchange exchange = Exchange::all_gather;
  Memory memory = Memory::none;
  /// Whether `error_feedback` chooses between no memory and a residual.
  bool feedback_is_optional = true;
  /// The name of a boolean option that turns the default error feedback off.
  std::string unbiased_with{};
  /// Whether the result is the sign of the sum, and not the mean.
  bool votes = false;
  /// Whether a unit is always a whole bucket. Otherwise `scope` chooses.
  bool whole_bucket = false;
};

}  // namespace gradrig
