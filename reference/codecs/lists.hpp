// What the codecs that send chosen values have in common.
#pragma once

#include <gradrig/codec.hpp>
#include <gradrig/eigen.hpp>
#include <gradrig/wire.hpp>

#include "reference/codecs/selection.hpp"

namespace gradrig::reference {

/// The options `density` and `k`.
std::vector<Option> count_options();
/// How many values `density` and `k` keep. Throws UnsupportedError if they do not fit the chunk.
std::int64_t kept_count(const Options& options, const Chunk& chunk);
/// A bound on the fraction of the norm that remains once the `k` largest values are removed.
double left_by_largest(std::int64_t k, const Chunk& chunk);

inline auto magnitudes_of(const Tensor& values) {
  return [x = floats_of(values).data()](std::int64_t i) { return magnitude_key(x[i]); };
}

Indices largest_magnitudes(const Tensor& values, std::int64_t k);
/// `least` is a magnitude_key().
Indices magnitudes_reaching(const Tensor& values, std::uint32_t least);

void put_list(std::uint8_t* list, const Indices& indices, const Tensor& values);
void put_counted_list(const Tensor& message, const Indices& indices, const Tensor& values);

class ListCodec : public Codec {
 public:
  void decode(const Chunk& chunk, const Tensor& list, float sign, const Tensor& sum) override;
};

}  // namespace gradrig::reference
