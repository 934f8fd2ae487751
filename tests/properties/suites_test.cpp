#include "tests/support/suites.hpp"

#include <gtest/gtest.h>

#include "reference/registry.hpp"

namespace gradrig::test {
namespace {

class SoundHook : public testing::TestWithParam<std::string> {};

TEST_P(SoundHook, OnTheReference) { expect_sound(GetParam(), reference::backend(), "", 600); }

TEST_P(SoundHook, OnTheEmulatorWithNccl) {
  expect_sound(GetParam(), reference::gpu_backend("cuda-emulated"), "nccl", 30);
}

TEST_P(SoundHook, OnTheEmulatorWithASharedDevice) {
  expect_sound(GetParam(), reference::gpu_backend("cuda-emulated"), "shared-device", 30);
}

INSTANTIATE_TEST_SUITE_P(Properties, SoundHook, testing::ValuesIn(sound_hooks()),
                         [](const auto& test) { return as_test_name(test.param); });

}  // namespace
}  // namespace gradrig::test
