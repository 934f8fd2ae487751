#include "gpu/codecs/device_arithmetic.hpp"
#include "gpu/codecs/moments.hpp"
#include "gpu/codecs/workspace_codec.cuh"
#include "gpu/kernels/elementwise.hpp"
#include "gpu/kernels/overflow.hpp"

namespace gradrig::gpu {
namespace {

__global__ void blend_kernel(std::int64_t count, float* out, float a, const float* x, float b,
                             const float* y) {
  if (const std::int64_t i = element_index(); i < count) {
    out[i] = (a * x[i]) + (b * y[i]);
  }
}

__global__ void vote_kernel(std::int64_t count, float* sums, float tie) {
  if (const std::int64_t i = element_index(); i < count) {
    sums[i] = sums[i] == 0 ? tie : copysignf(1, sums[i]);
  }
}

__global__ void clip_kernel(std::int64_t count, float* values, float limit, const Moments* moments,
                            float* norm) {
  const std::int64_t i = element_index();
  const auto length = static_cast<float>(sqrt(moments->squares));
  if (i == 0) {
    *norm = length;
  }
  if (i < count && length > limit) {
    values[i] *= isfinite(length) ? limit / length : NAN;
  }
}

__global__ void zero_listed_kernel(std::int64_t count, float* values, const std::uint8_t* list) {
  if (const std::int64_t i = element_index(); i < count) {
    values[scalar_at<std::uint32_t>(list, i)] = 0;
  }
}

}  // namespace

void DeviceArithmetic::convert(const Tensor& to, const Tensor& from) {
  gpu::convert(to, from, context_.stream());
}

void DeviceArithmetic::divide(const Tensor& values, int divisor) {
  gpu::divide(values, values, divisor, context_.stream());
}

void DeviceArithmetic::flag_overflow(const Tensor& flag, const Tensor& values) {
  gpu::flag_overflow(flag, values, context_.stream());
}

void DeviceArithmetic::fill_nan_if_flagged(const Tensor& flag, const Tensor& values) {
  gpu::fill_nan_if_flagged(flag, values, context_.stream());
}

void DeviceArithmetic::blend(const Tensor& out, float a, const Tensor& x, float b,
                             const Tensor& y) {
  launch_per_element(blend_kernel, out.size(), context_.stream(), floats_of(out), a, floats_of(x),
                     b, floats_of(y));
}

void DeviceArithmetic::vote(const Tensor& sums, float tie) {
  launch_per_element(vote_kernel, sums.size(), context_.stream(), floats_of(sums), tie);
}

void DeviceArithmetic::clip(const Tensor& values, float limit, const Tensor& norm) {
  const Moments* moments =
      moments_of(context_, values, Groups::blocks(values.size(), values.size()));
  launch_per_element(clip_kernel, values.size(), context_.stream(), floats_of(values), limit,
                     moments, floats_of(norm));
}

void DeviceArithmetic::zero_listed(const Tensor& values, const Tensor& list) {
  launch_per_element(zero_listed_kernel, list.size() / kListEntryBytes, context_.stream(),
                     floats_of(values), bytes_of(list));
}

}  // namespace gradrig::gpu
