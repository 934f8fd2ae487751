#pragma once

#include <cstdint>
#include <gradrig/layout.hpp>

#include "gpu/runtime/stream_context.hpp"

namespace gradrig::gpu {

/// The sums, in float64, from which codecs compute the scale of one group of values.
struct Moments {
  double negative_sum;
  double other_sum;
  double squares;
  std::int64_t negatives;
  std::int64_t count;
  float least;
  float greatest;

  [[nodiscard]] constexpr double mean() const {
    return (negative_sum + other_sum) / static_cast<double>(count);
  }
  [[nodiscard]] constexpr float peak() const {
    return (-least > greatest ? -least : greatest) + 0.0F;
  }
};

/// Member j of group g is value g * group_stride + j * member_stride, if there is one.
struct Groups {
  std::int64_t count;
  std::int64_t members;
  std::int64_t group_stride;
  std::int64_t member_stride;

  static Groups blocks(std::int64_t size, std::int64_t length) {
    return {divide_up(size, length), length, length, 1};
  }
  static Groups columns(std::int64_t size, std::int64_t columns) {
    return {columns, size / columns, 1, columns};
  }
};

/// Each group's moments, in the stream context's workspace. With `about`, which is an earlier
/// result and stays valid, the squares are of the distances from each group's mean.
const Moments* moments_of(StreamContext& context, const Tensor& values, const Groups& groups,
                          const Moments* about = nullptr);

}  // namespace gradrig::gpu
