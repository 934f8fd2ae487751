#include "reference/formulas/codecs.hpp"

namespace gradrig::reference {

Tensor tensor_of(const Eigen::ArrayXf& values) {
  Tensor tensor = Tensor::uninitialized(DType::float32, values.size());
  floats_of(tensor) = values;
  return tensor;
}

bool CodecFormula::dense(const Chunk& chunk) const {
  return laws_.dense != nullptr ? laws_.dense(options_, chunk)
                                : spec_.format(options_, chunk).dense;
}

bool CodecFormula::measured(const Chunk& chunk) const {
  return spec_.format(options_, chunk).measured;
}

std::int64_t CodecFormula::block(const Chunk& chunk) const {
  return laws_.block != nullptr ? laws_.block(options_, chunk)
                                : spec_.format(options_, chunk).block;
}

std::optional<std::int64_t> CodecFormula::bytes(const Chunk& chunk) const {
  if (spec_.message == CodecSpec::Message::counted_list) {
    return std::nullopt;
  }
  return laws_.bytes != nullptr ? laws_.bytes(options_, chunk)
                                : spec_.format(options_, chunk).bytes;
}

Decoded CodecFormula::round_trip(const Chunk& chunk, const Eigen::ArrayXf& values) const {
  if (laws_.round_trip != nullptr) {
    return laws_.round_trip(options_, chunk, values);
  }
  const Tensor message = Tensor::zeros(DType::uint8, bytes(chunk).value_or(0));
  const Tensor sum = Tensor::zeros(DType::float32, chunk.size);
  codec_.encode(chunk, tensor_of(values), message);
  codec_.decode(chunk, message, 1, sum);
  return {floats_of(sum),
          spec_.message == CodecSpec::Message::list ? message.size() / 8 : chunk.size};
}

namespace laws {

std::int64_t values_kept(const Options& options, const Chunk& chunk) {
  const std::int64_t share = options.share("density").floor_of(chunk.size);
  return options.integer("k") >= 0 ? options.integer("k") : std::max<std::int64_t>(share, 1);
}

std::int64_t block_of(const Options& options, const Chunk& chunk) {
  const std::int64_t row = chunk.dimensions >= 2 ? chunk.columns : chunk.size;
  return options.integer("block") == 0 ? row : options.integer("block");
}

std::int64_t blocks_in(const Options& options, const Chunk& chunk) {
  return divide_up(chunk.size, block_of(options, chunk));
}

std::int64_t bytes_of_codes(std::int64_t bits, const Chunk& chunk) {
  return divide_up(bits * chunk.size, 8);
}

}  // namespace laws
}  // namespace gradrig::reference
