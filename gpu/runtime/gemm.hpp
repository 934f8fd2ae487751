#pragma once

#include "gpu/runtime/stream_context.hpp"

namespace gradrig::gpu {

/// A row-major matrix on the device, or its transpose.
struct MatrixView {
  Tensor values;
  std::int64_t rows;
  std::int64_t columns;
  bool transposed = false;

  [[nodiscard]] MatrixView transpose() const { return {values, columns, rows, !transposed}; }
};

/// c = a b, row-major, in one dtype, accumulated in float32 or better. Each tensor holds
/// `count` matrices, end to end.
void multiply(StreamContext& context, const Tensor& c, const MatrixView& a, const MatrixView& b,
              std::int64_t count = 1);

}  // namespace gradrig::gpu
