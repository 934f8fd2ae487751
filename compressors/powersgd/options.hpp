#pragma once

#include <gradrig/options.hpp>
#include <optional>

namespace gradrig {

/// The options that all PowerSGD hooks share.
struct PowerSgdOptions {
  explicit PowerSgdOptions(const Options& options);

  std::int64_t rank;
  std::int64_t start_iter;
  double min_compression_rate;
  bool error_feedback;
  bool warm_start;
  double epsilon;
  std::uint32_t seed;
  bool batch_tensors_with_same_shape;
  std::int64_t stats_every;

  bool operator==(const PowerSgdOptions&) const = default;
};

/// The options of powersgd and batched-powersgd.
std::vector<Option> powersgd_options();
std::vector<Option> torch_powersgd_options();

/// The dtype of powersgd's residuals in a bucket of `dtype`. Throws UnsupportedError if it cannot
/// hold `dtype`.
DType powersgd_residual_dtype(const Options& options, DType dtype);

}  // namespace gradrig
