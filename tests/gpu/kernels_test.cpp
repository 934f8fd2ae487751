#include <numeric>

#include "tests/gpu/emulated.hpp"

// How the emulator runs kernels that are not instrumented. Each check is shown firing on a planted
// bug.

namespace gradrig::test {
namespace {

using Kernels = Emulated;

__global__ void count_visits(float* visits) {
  const unsigned block = blockIdx.x + (gridDim.x * (blockIdx.y + (gridDim.y * blockIdx.z)));
  const unsigned thread = threadIdx.x + (blockDim.x * (threadIdx.y + (blockDim.y * threadIdx.z)));
  atomicAdd(&visits[(block * blockDim.x * blockDim.y * blockDim.z) + thread], 1);
}

TEST_F(Kernels, EveryThreadRunsOnce) {
  const Tensor visits = zeros(12L * 70);
  launch(count_visits, {2, 3, 2}, {5, 7, 2}, context.stream(), floats(visits));
  EXPECT_THAT(download(visits), testing::Each(1));
}

__global__ void note_arrival(float* order, float* next) {
  order[(blockIdx.x * blockDim.x) + threadIdx.x] = atomicAdd(next, 1);
}

TEST_F(Kernels, TheSeedFixesTheOrderOfThreads) {
  const auto order = [&](std::uint64_t seed) {
    begin_run(seed);
    const Tensor arrivals = zeros(7L * 128);
    const Tensor next = zeros(1);
    launch(note_arrival, 7, 128, context.stream(), floats(arrivals), floats(next));
    return download(arrivals);
  };
  EXPECT_EQ(order(5), order(5));
  EXPECT_NE(order(5), order(6));
}

__global__ void reverse(float* values, bool with_barrier) {
  __shared__ std::array<float, 128> tile;
  tile[threadIdx.x] = values[threadIdx.x];
  if (with_barrier) {
    __syncthreads();
  }
  values[threadIdx.x] = tile[blockDim.x - 1 - threadIdx.x];
}

TEST_F(Kernels, AMissingBarrierGivesAWrongAnswer) {
  for (const bool with_barrier : {false, true}) {
    std::vector<double> values(128);
    std::iota(values.begin(), values.end(), with_barrier ? 1 : 1000);
    const Tensor tensor = upload(values);
    launch(reverse, 1, 128, context.stream(), floats(tensor), with_barrier);
    EXPECT_EQ(download(tensor) == std::vector(values.rbegin(), values.rend()), with_barrier);
  }
}

__global__ void use_warp(float* out) {
  const int context = static_cast<int>(threadIdx.x);
  const std::array results{
      __shfl_down_sync(~0U, context, 3),
      __shfl_up_sync(~0U, context, 30),
      __shfl_xor_sync(~0U, context, 1),
      __shfl_sync(~0U, context, 7),
      __any_sync(~0U, int{context == 9}),
      __all_sync(~0U, int{context == 9}),
      static_cast<int>(__ballot_sync(context < 8 ? 0xFFU : ~0xFFU, int{context % 2 == 0}))};
  if (context == 4) {
    std::ranges::copy(results, out);
  }
}

TEST_F(Kernels, WarpOperationsExchangeValues) {
  const Tensor out = zeros(7);
  launch(use_warp, 1, 32, context.stream(), floats(out));
  EXPECT_THAT(download(out), ElementsAre(7, 4, 5, 7, 1, 0, 0x55));
}

__global__ void two_barriers() {
  if (threadIdx.x < 32) {  // NOLINT(bugprone-branch-clone): the planted bug
    __syncthreads();
  } else {
    __syncthreads();
  }
}

__global__ void shuffle_in_half_a_warp() {
  if (threadIdx.x < 4) {
    __shfl_down_sync(~0U, 1, 2);
  }
  __syncthreads();
}

TEST_F(Kernels, DivergenceIsReported) {
  for (const auto& [kernel, message] : std::vector<std::pair<void (*)(), std::string>>{
           {two_barriers, "tests/gpu/kernels_test.cpp:"},
           {shuffle_in_half_a_warp, "do not all take part"}}) {
    begin_run(1);
    EXPECT_THAT(failure_of([&, kernel = kernel] { launch(kernel, 2, 50, context.stream()); }),
                HasSubstr(message));
  }
}

__global__ void nothing() {}

TEST_F(Kernels, LaunchLimitsAreEnforced) {
  const auto failure = [&](dim3 grid, dim3 block) {
    return failure_of([&] { launch(nothing, grid, block, context.stream()); });
  };
  EXPECT_THAT(failure(0, 32), HasSubstr("empty"));
  EXPECT_THAT(failure(1, 0), HasSubstr("empty"));
  EXPECT_THAT(failure(1, 1025), HasSubstr("too large"));
  EXPECT_THAT(failure(1, {1, 1, 65}), HasSubstr("too large"));
  EXPECT_THAT(failure({1, 65'536}, 1), HasSubstr("too large"));
  EXPECT_EQ(failure(1, 1024), "nothing was thrown");
}

}  // namespace
}  // namespace gradrig::test
