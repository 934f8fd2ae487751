// fp8_casts.bin has PyTorch's codes, which tests/python/test_fp8.py holds it to.
#include "gpu/codecs/fp8.cuh"

#include <gtest/gtest.h>

#include <Eigen/Core>

#include "reference/codecs/fp8.hpp"
#include "tests/support/files.hpp"

namespace gradrig::test {
namespace {

TEST(Fp8, EveryFloat16AndBfloat16GetsPyTorchsCode) {
  const std::string table = contents_of(GRADRIG_SOURCE_DIR "/tests/reference/fp8_casts.bin");
  ASSERT_EQ(table.size(), 4 << 16);
  for (std::size_t i = 0; i < table.size(); ++i) {
    const auto bits = static_cast<std::uint16_t>(i);
    const bool e5m2 = i >> 17U == 1;
    const float value = (i >> 16U) % 2 == 0 ? float{Eigen::numext::bit_cast<Eigen::half>(bits)}
                                            : float{Eigen::numext::bit_cast<Eigen::bfloat16>(bits)};
    const std::uint32_t code = static_cast<std::uint8_t>(table[i]);
    ASSERT_EQ(reference::to_fp8(value, e5m2 ? kE5m2 : kE4m3), code) << value;
    ASSERT_EQ(gpu::to_fp8(value, e5m2), code) << value;
  }
}

TEST(Fp8, EveryFiniteCodeComesBack) {
  for (const bool e5m2 : {false, true}) {
    const Fp8Format& format = e5m2 ? kE5m2 : kE4m3;
    for (std::uint32_t code = 0; code < 256; ++code) {
      if (const float value = gpu::from_fp8(code, e5m2); std::isfinite(value)) {
        EXPECT_EQ(reference::from_fp8(code, format), value);
        EXPECT_EQ(reference::to_fp8(value, format), code);
      }
    }
  }
}

}  // namespace
}  // namespace gradrig::test
