#pragma once

#include "reference/codecs/selection.hpp"
#include "reference/optimizers/optimizer.hpp"

namespace gradrig::reference {

using Tile = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

/// A parameter as the first dimension by the rest, or a vector as one row, cut into equal tiles.
/// Each side is the largest divisor of its length that is at most the option `tile`.
struct Tiles {
  Tiles(const Slot& slot, const Options& options)
      : rows(slot.shape.size() < 2 ? 1 : slot.rows()),
        columns(slot.size / rows),
        height(side(rows, options.integer("tile"))),
        width(side(columns, options.integer("tile"))),
        size(height * width),
        count(slot.size / size),
        k(std::min(options.integer("k"), size)) {}

  /// Tile number `index`, in row-major order.
  [[nodiscard]] auto of(Floats& values, std::int64_t index) const {
    const std::int64_t across = columns / width;
    return Eigen::Map<Tile, 0, Eigen::OuterStride<>>(
        &values[(index / across * height * columns) + (index % across * width)], height, width,
        Eigen::OuterStride<>(columns));
  }

  /// The indices of the k largest magnitudes, ascending. The lower index wins a tie.
  [[nodiscard]] Indices top_k(const Tile& tile) const {
    return largest(size, [&](std::int64_t i) { return magnitude_key(tile(i)); }, k);
  }

  std::int64_t rows;
  std::int64_t columns;
  std::int64_t height;
  std::int64_t width;
  std::int64_t size;
  std::int64_t count;
  std::int64_t k;  ///< The number of values that each tile sends.

 private:
  static std::int64_t side(std::int64_t length, std::int64_t target) {
    while (length % target != 0) {
      --target;
    }
    return target;
  }
};

}  // namespace gradrig::reference
