#include <gradrig/eigen.hpp>
#include <gradrig/wire.hpp>
#include <stdexcept>

#include "compressors/codecs/specs.hpp"
#include "reference/codecs/codecs.hpp"
#include "reference/codecs/selection.hpp"
#include "sim/base/clones.hpp"

namespace gradrig::reference {
namespace {

auto magnitudes_of(const Tensor& values) {
  return [x = floats_of(values).data()](std::int64_t i) { return magnitude_key(x[i]); };
}

GRADRIG_CLONED Indices largest_magnitudes(const Tensor& values, std::int64_t k) {
  return largest(values.size(), magnitudes_of(values), k);
}

void put_list(std::uint8_t* list, const Indices& indices, const Tensor& values) {
  for (std::int64_t i = 0; i < std::ssize(indices); ++i) {
    put_scalar(list, i, indices[i]);
    put_scalar(list, std::ssize(indices) + i, floats_of(values)[indices[i]]);
  }
}

void put_counted_list(const Tensor& message, const Indices& indices, const Tensor& values) {
  put_scalar(bytes_of(message), 0, static_cast<std::uint32_t>(indices.size()));
  put_list(bytes_of(message) + kScalarBytes, indices, values);
}

class ListCodec : public Codec {
 public:
  void decode(const Chunk& chunk, const Tensor& list, float sign, const Tensor& sum) override {
    const std::int64_t count = list.size() / kListEntryBytes;
    for (std::int64_t i = 0; i < count; ++i) {
      const auto index = scalar_at<std::uint32_t>(bytes_of(list), i);
      if (index >= chunk.size) {
        throw std::out_of_range("a sparse list has an index past the end of its tensor");
      }
      floats_of(sum)[index] += sign * scalar_at(bytes_of(list), count + i);
    }
  }
};

class TopK final : public ListCodec {
 public:
  void encode(const Chunk& /*chunk*/, const Tensor& values, const Tensor& message) override {
    const std::int64_t k = message.size() / kListEntryBytes;
    put_list(bytes_of(message), largest_magnitudes(values, k), values);
  }
};

class Threshold final : public ListCodec {
 public:
  explicit Threshold(const HookSetup& setup)
      : least_(magnitude_key(static_cast<float>(setup.options.number("threshold")))) {}

  void encode(const Chunk& chunk, const Tensor& values, const Tensor& message) override {
    put_counted_list(message, indices_reaching(chunk.size, magnitudes_of(values), least_), values);
  }

 private:
  std::uint32_t least_;
};

class SampledTopK final : public ListCodec {
 public:
  explicit SampledTopK(const HookSetup& setup) : options_(setup.options) {}

  void encode(const Chunk& chunk, const Tensor& values, const Tensor& message) override {
    const DgcSample sample = dgc_sample(options_, chunk);
    const auto magnitudes = magnitudes_of(values);
    Indices indices(sample.size);
    for (std::int64_t i = 0; i < sample.size; ++i) {
      indices[i] = static_cast<std::uint32_t>(sample.first + (i * sample.stride));
    }
    auto threshold = std::bit_cast<float>(key_of_rank(indices, magnitudes, sample.rank));
    indices = indices_reaching(chunk.size, magnitudes, magnitude_key(threshold));
    for (int times = 0; times < kDgcLowerings && 5 * std::ssize(indices) < 4 * sample.k; ++times) {
      threshold *= kDgcLowering;
      indices = indices_reaching(chunk.size, magnitudes, magnitude_key(threshold));
    }
    keep_largest(indices, magnitudes, sample.k);
    put_counted_list(message, indices, values);
  }

 private:
  const Options& options_;
};

class RandomK final : public Codec {
 public:
  explicit RandomK(const HookSetup& setup) : options_(setup.options) {}

  void encode(const Chunk& chunk, const Tensor& values, const Tensor& message) override {
    for (std::int64_t i = 0; const std::uint32_t index : chosen(chunk, message)) {
      put_scalar(bytes_of(message), i++, floats_of(values)[index]);
    }
  }

  void decode(const Chunk& chunk, const Tensor& message, float sign, const Tensor& sum) override {
    const float gain = sign * randomk_gain(options_, chunk, message.size() / kScalarBytes);
    for (std::int64_t i = 0; const std::uint32_t index : chosen(chunk, message)) {
      floats_of(sum)[index] += gain * scalar_at(bytes_of(message), i++);
    }
  }

 private:
  /// Those with the smallest shared draws.
  static Indices chosen(const Chunk& chunk, const Tensor& message) {
    return largest(
        chunk.size, [&](std::int64_t i) { return ~chunk.shared.bits(i); },
        message.size() / kScalarBytes);
  }

  const Options& options_;
};

}  // namespace

ByName<CodecFactory> sparse_codecs() {
  return {{"topk", make_codec<TopK>},
          {"randomk", make_codec<RandomK>},
          {"threshold", make_codec<Threshold>},
          {"dgc", make_codec<SampledTopK>}};
}

}  // namespace gradrig::reference
