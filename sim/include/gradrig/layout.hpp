#pragma once

#include <cstdint>
#include <gradrig/dtype.hpp>
#include <string>
#include <vector>

namespace gradrig {

using Shape = std::vector<std::int64_t>;

constexpr std::int64_t divide_up(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }

/// The PyTorch release whose DDP is simulated.
enum class DdpVersion : std::uint8_t { v2, v1_8 };

/// A parameter's place in a bucket.
struct Slot {
  int id = 0;  ///< Its position in registration order. A rebuild does not change it.
  std::string name;
  Shape shape;
  std::int64_t offset = 0;
  std::int64_t size = 0;

  /// Seen as a matrix: the first dimension by the rest. A scalar is 1x1.
  [[nodiscard]] std::int64_t rows() const { return shape.empty() ? 1 : shape.front(); }
  [[nodiscard]] std::int64_t columns() const { return size == 0 ? 0 : size / rows(); }

  bool operator==(const Slot&) const = default;
};

/// Parameters of one dtype, row-major, end to end.
struct BucketLayout {
  int index = 0;
  bool is_last = false;
  DType dtype = DType::float32;
  std::int64_t size = 0;
  std::vector<Slot> slots;

  bool operator==(const BucketLayout&) const = default;
};

using Layout = std::vector<BucketLayout>;

}  // namespace gradrig
