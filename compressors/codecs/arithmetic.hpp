#pragma once

#include <gradrig/tensor.hpp>

namespace gradrig {

/// The operations that memories and exchanges need from a back end, besides a codec. Tensors are
/// float32 unless noted otherwise, and an output may be one of the inputs.
class Arithmetic {
 public:
  virtual ~Arithmetic() = default;

  /// Converts between any two dtypes.
  virtual void convert(const Tensor& to, const Tensor& from) = 0;
  /// Accepts any dtype.
  virtual void divide(const Tensor& values, int divisor) = 0;
  /// Raises the flag if a value, of any dtype, is not finite.
  virtual void flag_overflow(const Tensor& flag, const Tensor& values) = 0;
  /// Accepts any dtype.
  virtual void fill_nan_if_flagged(const Tensor& flag, const Tensor& values) = 0;

  /// out = (a x) + (b y)
  virtual void blend(const Tensor& out, float a, const Tensor& x, float b, const Tensor& y) = 0;
  /// Replaces each sum by its sign, or by `tie` if it is zero.
  virtual void vote(const Tensor& sums, float tie) = 0;
  /// Writes the values' norm, and scales them down if it is past `limit`. They become NaN if the
  /// norm overflows.
  virtual void clip(const Tensor& values, float limit, const Tensor& norm) = 0;
  /// Zeroes the values at the indices of a sparse list.
  virtual void zero_listed(const Tensor& values, const Tensor& list) = 0;
};

}  // namespace gradrig
