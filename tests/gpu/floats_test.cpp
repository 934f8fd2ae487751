#include <cuda_fp8.h>
#include <gtest/gtest.h>

#include <Eigen/Core>

// The emulator's narrow floats, against Eigen's and against their definitions.

namespace gradrig::test {
namespace {

using builtins::Rounding;

template <typename Ours, typename Theirs>
void expect_as_in_eigen() {
  for (unsigned bits = 0; bits <= 0xFFFF; ++bits) {
    const float value = Eigen::numext::bit_cast<Theirs>(static_cast<std::uint16_t>(bits));
    const float next = Eigen::numext::bit_cast<Theirs>(static_cast<std::uint16_t>(bits + 1));
    if (std::isnan(value)) {
      ASSERT_EQ(Ours(value).bits, 0x7FFF);
      continue;
    }
    ASSERT_EQ(builtins::decode(bits, Ours::format()), value);
    const float tie = std::isfinite(next) ? value + ((next - value) / 2) : value * 1.0003F;
    for (const float near : {value, std::nextafter(tie, 0.0F), tie, std::nextafter(tie, 2 * tie)}) {
      ASSERT_EQ(Ours(near).bits, Eigen::numext::bit_cast<std::uint16_t>(Theirs(near))) << near;
      ASSERT_LE(float{Ours(near, Rounding::rd)}, near);
      ASSERT_GE(float{Ours(near, Rounding::ru)}, near);
      ASSERT_LE(std::abs(float{Ours(near, Rounding::rz)}), std::abs(near));
    }
  }
}

TEST(Floats, Float16RoundsAsEigenDoes) { expect_as_in_eigen<__half, Eigen::half>(); }

TEST(Floats, Bfloat16RoundsAsEigenDoes) { expect_as_in_eigen<__nv_bfloat16, Eigen::bfloat16>(); }

TEST(Floats, Fp8SaturatesOnlyIfAskedTo) {
  EXPECT_EQ(static_cast<float>(__nv_fp8_e4m3(HUGE_VALF)), 448);
  EXPECT_EQ(static_cast<float>(__nv_fp8_e5m2(-1e9F)), -57'344);
  EXPECT_EQ(static_cast<float>(__nv_fp8_e4m3(0x1.1p-10F)), 0x1p-9F);
  EXPECT_EQ(__nv_cvt_float_to_fp8(464, __NV_NOSAT, __NV_E4M3), 0x7E);
  EXPECT_EQ(__nv_cvt_float_to_fp8(465, __NV_NOSAT, __NV_E4M3), 0x7F);
  EXPECT_EQ(__nv_cvt_float_to_fp8(-1e9F, __NV_NOSAT, __NV_E5M2), 0xFC);
}

}  // namespace
}  // namespace gradrig::test
