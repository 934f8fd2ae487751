#include <gtest/gtest.h>

#include <gradrig/error.hpp>

#include "reference/registry.hpp"
#include "tests/support/collectives.hpp"
#include "tests/support/suites.hpp"

// The module that nvcc built. All but the first test need a GPU, unless GRADRIG_GPU_BACKEND names
// cuda-emulated for a rehearsal.

namespace gradrig::test {
namespace {

const Backend& on_gpu() {
  const char* name =
      std::getenv("GRADRIG_GPU_BACKEND");  // NOLINT(concurrency-mt-unsafe): one thread
  return reference::gpu_backend(name == nullptr ? "cuda" : name);
}

/// Why that many GPUs cannot be had. Empty if they can. NCCL that fails to start is no reason to
/// skip: it fails the tests that use it, and only those.
std::string obstacle(int gpus) {
  try {
    on_gpu().connect({.ranks = gpus, .transport = gpus == 1 ? "shared-device" : "nccl"});
  } catch (const MachineError& error) {
    return std::string_view(error.what()).starts_with("NCCL cannot start") ? "" : error.what();
  }
  return {};
}

TEST(CudaModule, LoadsWithTheEmulatedOnesHooks) {
  if (GRADRIG_HAS_CUDA == 0 || on_gpu().name != "cuda") {
    GTEST_SKIP() << "this build has no cuda back end, or this is a rehearsal";
  }
  const Backend& emulated = reference::gpu_backend("cuda-emulated");
  const Backend& real = reference::gpu_backend("cuda");
  EXPECT_EQ(emulated.name, "cuda-emulated");
  EXPECT_EQ(real.name, "cuda");
  EXPECT_EQ(real.hooks.size(), emulated.hooks.size());
}

template <typename Base, int Gpus>
class Needing : public Base {
  void SetUp() override {
    if (const std::string reason = obstacle(Gpus); !reason.empty()) {
      GTEST_SKIP() << reason;
    }
  }
};

using OneGpu = Needing<testing::Test, 1>;
using TwoGpus = Needing<testing::Test, 2>;
using HookOnGpu = Needing<testing::TestWithParam<std::string>, 1>;

TEST_F(OneGpu, SharedDeviceCollectives) { expect_collectives_work(on_gpu(), "shared-device", 5); }

TEST_F(OneGpu, NcclCollectives) { expect_collectives_work(on_gpu(), "nccl", 1); }

TEST_F(TwoGpus, NcclCollectives) { expect_collectives_work(on_gpu(), "nccl", 2); }

TEST_P(HookOnGpu, IsSound) { expect_sound(GetParam(), on_gpu(), "shared-device", 30); }

INSTANTIATE_TEST_SUITE_P(Hardware, HookOnGpu, testing::ValuesIn(sound_hooks()),
                         [](const auto& test) { return as_test_name(test.param); });

}  // namespace
}  // namespace gradrig::test
