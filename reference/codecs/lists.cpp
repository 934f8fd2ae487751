#include "reference/codecs/lists.hpp"

#include <fmt/format.h>

#include <cmath>
#include <gradrig/error.hpp>
#include <stdexcept>

#include "sim/base/clones.hpp"

namespace gradrig::reference {

std::vector<Option> count_options() {
  return {{"density",
           Option::Share{},
           "0.01",
           "The share of the values that is sent, rounded down, but at least one",
           {"0.25", "0.01", "0.1", "1/3", "1"}},
          {"k",
           Option::Integer{0, 0xFFFF'FFFF, "off"},
           "off",
           "The number that is sent, in place of a density",
           {"off", "off", "off", "0", "1", "3"}}};
}

std::int64_t kept_count(const Options& options, const Chunk& chunk) {
  const std::int64_t k = options.integer("k");
  if (k < 0) {
    return std::max<std::int64_t>(1, options.share("density").floor_of(chunk.size));
  }
  if (options.given("density")) {
    throw UnsupportedError("both k and density are given; keep one");
  }
  if (k > chunk.size) {
    throw UnsupportedError(
        fmt::format("k={} is more than that; use a density, or scope=bucket", k));
  }
  return k;
}

double left_by_largest(std::int64_t k, const Chunk& chunk) {
  return std::sqrt(1 - (static_cast<double>(k) / static_cast<double>(chunk.size)));
}

GRADRIG_CLONED Indices largest_magnitudes(const Tensor& values, std::int64_t k) {
  return largest(values.size(), magnitudes_of(values), k);
}

Indices magnitudes_reaching(const Tensor& values, std::uint32_t least) {
  return indices_reaching(values.size(), magnitudes_of(values), least);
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

void ListCodec::decode(const Chunk& chunk, const Tensor& list, float sign, const Tensor& sum) {
  const std::int64_t count = list.size() / kListEntryBytes;
  for (std::int64_t i = 0; i < count; ++i) {
    const auto index = scalar_at<std::uint32_t>(bytes_of(list), i);
    if (index >= chunk.size) {
      throw std::out_of_range("a sparse list has an index past the end of its tensor");
    }
    floats_of(sum)[index] += sign * scalar_at(bytes_of(list), count + i);
  }
}

}  // namespace gradrig::reference
