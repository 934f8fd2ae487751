#pragma once

#include <gradrig/setup.hpp>

#include "compressors/codecs/arithmetic.hpp"
#include "gpu/runtime/stream_context.hpp"

namespace gradrig::gpu {

class DeviceArithmetic final : public Arithmetic {
 public:
  explicit DeviceArithmetic(const HookSetup& setup) : context_(StreamContext::of(setup.device)) {}

  void convert(const Tensor& to, const Tensor& from) override;
  void divide(const Tensor& values, int divisor) override;
  void flag_overflow(const Tensor& flag, const Tensor& values) override;
  void fill_nan_if_flagged(const Tensor& flag, const Tensor& values) override;
  void blend(const Tensor& out, float a, const Tensor& x, float b, const Tensor& y) override;
  void vote(const Tensor& sums, float tie) override;
  void clip(const Tensor& values, float limit, const Tensor& norm) override;
  void zero_listed(const Tensor& values, const Tensor& list) override;

 private:
  StreamContext& context_;
};

}  // namespace gradrig::gpu
