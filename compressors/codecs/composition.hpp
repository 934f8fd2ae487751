// Which parts a design's options choose, and how a bucket is cut into units.
#pragma once

#include <gradrig/codec.hpp>
#include <span>
#include <string>
#include <vector>

namespace gradrig {

/// The design's own options, and those of the other parts.
std::vector<Option> options_of(const CodecSpec& spec);

/// A parameter or a bucket that is compressed, or skipped for overflow, as a whole.
struct CodedUnit {
  Slot place;
  std::size_t first_slot = 0;
  std::span<const Slot> slots;
  Chunk chunk;
  Format format;
};

class Composition {
 public:
  /// Throws UnsupportedError for parts that cannot work together. The arguments must outlive this.
  Composition(const CodecSpec& spec, const Options& options);

  /// Empty parameters get no unit. Throws UnsupportedError if the format or the parts reject one.
  [[nodiscard]] std::vector<CodedUnit> units(const BucketLayout& bucket, DType dtype,
                                             std::int64_t iteration, int rank, int ranks) const;
  [[nodiscard]] Chunk chunk_of(const Slot& place, DType dtype, std::int64_t iteration, int rank,
                               int ranks, int stage = 0) const;
  /// The norm to which each rank clips a gradient. Infinite if there is no clipping.
  [[nodiscard]] float clip_limit(int ranks) const;
  /// Whether each rank reduces one segment of a unit, so that values are encoded twice.
  [[nodiscard]] bool has_segments() const {
    return exchange == CodecSpec::Exchange::all_to_all ||
           exchange == CodecSpec::Exchange::two_level;
  }

  const CodecSpec& spec;
  const Options& options;
  CodecSpec::Exchange exchange;
  CodecSpec::Memory memory;
  bool whole_bucket;
  std::int64_t start_iter;
};

/// For the two-level exchange. Throws UnsupportedError unless the nodes are all of one size.
int ranks_per_node(const Options& options, int ranks);

/// The length of each rank's segment in all-to-all. The last segments may be shorter or empty.
std::int64_t segment_length(const CodedUnit& unit);
/// The segment that `owner` reduces, which may be empty. `whole` is the unit's chunk.
Chunk segment_of(const CodedUnit& unit, Chunk whole, int owner);

// Names in the state.
inline std::string residual_name(const Slot& slot) { return "residual/" + slot.name; }
inline std::string momentum_name(const Slot& slot) { return "momentum/" + slot.name; }
inline std::string owned_name(const Slot& slot) { return "owned/" + slot.name; }
// Names in a bucket's evidence.
inline std::string message_name(const CodedUnit& unit) { return "message/" + unit.place.name; }
inline std::string scale_name(const CodedUnit& unit) { return "scale/" + unit.place.name; }
inline std::string second_scale_name(const CodedUnit& unit) {
  return "second scale/" + unit.place.name;
}

}  // namespace gradrig
