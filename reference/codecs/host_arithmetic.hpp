#pragma once

#include <gradrig/hook.hpp>

#include "compressors/codecs/arithmetic.hpp"

namespace gradrig::reference {

class HostArithmetic : public Arithmetic {
 public:
  explicit HostArithmetic(const HookSetup& /*setup*/) {}

  void convert(const Tensor& to, const Tensor& from) override { to.assign(from); }
  void divide(const Tensor& values, int divisor) override;
  void flag_overflow(const Tensor& flag, const Tensor& values) override;
  void fill_nan_if_flagged(const Tensor& flag, const Tensor& values) override;
  void blend(const Tensor& out, float a, const Tensor& x, float b, const Tensor& y) override;
  void vote(const Tensor& sums, float tie) override;
  void clip(const Tensor& values, float limit, const Tensor& norm) override;
  void zero_listed(const Tensor& values, const Tensor& list) override;
};

}  // namespace gradrig::reference
