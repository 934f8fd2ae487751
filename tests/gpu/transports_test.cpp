#include "gpu/runtime/transports.hpp"

#include <nccl.h>

#include <gradrig/error.hpp>

#include "gpu/registry.hpp"
#include "tests/gpu/emulated.hpp"
#include "tests/support/collectives.hpp"
#include "tests/support/thread_communicator.hpp"

namespace gradrig::test {
namespace {

class Transports : public Emulated {
 protected:
  Backend backend = gpu::make_backend("cuda-emulated", begin_run);
};

TEST_F(Transports, NcclCarriesEveryCollective) {
  for (const int ranks : {1, 2, 5}) {
    expect_collectives_work(backend, "nccl", ranks);
  }
}

TEST_F(Transports, NcclAmongProcessesCarriesEveryCollective) {
  ThreadCommunicator::run(
      3, [&](Communicator& peers) { expect_collectives_work(backend, "mpi", 3, &peers); });
}

TEST_F(Transports, NcclAmongProcessesNeedsAGpuEachAndOneId) {
  ThreadCommunicator::run(2, [&](Communicator& peers) {
    set_device_count(1);
    EXPECT_THAT(error_of<MachineError>([&] { backend.connect({2, 0, "mpi", &peers}); }),
                HasSubstr("refuses two ranks on device 0"));
    ncclComm_t comm = nullptr;
    EXPECT_THAT(ncclGetErrorString(ncclCommInitRank(&comm, 2, {}, peers.rank())),
                HasSubstr("do not share one id"));
  });
}

TEST_F(Transports, ASharedDeviceCarriesEveryCollective) {
  set_device_count(1);
  for (const int ranks : {1, 2, 5}) {
    expect_collectives_work(backend, "shared-device", ranks);
  }
}

TEST_F(Transports, NcclIsChosenOnlyWithAGpuPerRank) {
  set_device_count(3);
  EXPECT_EQ(backend.connect({.ranks = 3})->transport().name(), "nccl");
  EXPECT_EQ(backend.connect({.ranks = 4})->transport().name(), "shared-device");
  EXPECT_THAT(error_of<MachineError>([&] { backend.connect({.ranks = 4, .transport = "nccl"}); }),
              HasSubstr("this machine has 3"));
  set_device_count(0);
  EXPECT_THAT(error_of<MachineError>([&] { backend.connect({}); }), HasSubstr("no GPU"));
}

TEST_F(Transports, AStalledCollectiveAbortsEveryRank) {
  for (const bool reports_error : {true, false}) {
    std::deque<StreamContext> contexts;
    std::vector<Operands> operands;
    for (int rank = 0; rank < 2; ++rank) {
      const Tensor values = contexts.emplace_back(rank).upload(tensor_of({1}));
      operands.push_back({values, values});
    }
    const auto transport = gpu::nccl_transport(contexts, nullptr, reports_error ? 1e9 : 0);
    stall_next_collective(reports_error);
    transport->execute({.count = 1}, operands);
    EXPECT_THAT(error_of<std::runtime_error>([&] { contexts[1].synchronize(); }),
                HasSubstr(reports_error ? "a system call failed" : "did not finish"));
    EXPECT_EQ(cudaStreamQuery(contexts[0].stream()), cudaSuccess);
  }
}

TEST_F(Transports, AGroupThatFailsToLaunchAbortsEveryRank) {
  std::deque<StreamContext> contexts;
  std::vector<Operands> operands;
  for (int rank = 0; rank < 2; ++rank) {
    const Tensor values = contexts.emplace_back(rank).upload(tensor_of({1}));
    operands.push_back({values, values});
  }
  const auto transport = gpu::nccl_transport(contexts);
  EXPECT_THAT(error_of<std::runtime_error>(
                  [&] { transport->execute({.count = 1}, std::span(operands).first(1)); }),
              HasSubstr("only 1 of 2 ranks"));
  EXPECT_THROW(transport->execute({.count = 1}, operands), std::out_of_range);
}

TEST_F(Transports, CommunicatorsAreReusedUntilTheyAreAborted) {
  const auto starts = [&](int ranks) {
    backend.connect({.ranks = ranks});
    return costs().nccl_starts;
  };
  EXPECT_EQ(starts(11), 1);
  EXPECT_EQ(starts(12), 1);
  EXPECT_EQ(starts(11), 0);
  EXPECT_ANY_THROW(
      backend.connect({.ranks = 11})->transport().execute({.count = 1}, {{Operands{}}}));
  EXPECT_EQ(starts(11), 1);
}

TEST_F(Transports, ACallThatNeverReturnsEndsTheProcess) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto hang = [](bool at_start) {
    setenv("GRADRIG_GPU_TIMEOUT", "0.5", 1);  // NOLINT(concurrency-mt-unsafe): one thread
    std::deque<StreamContext> contexts;
    const Tensor values = contexts.emplace_back(0).upload(tensor_of({1}));
    if (at_start) {
      hang_next_nccl_call();
    }
    const auto transport = gpu::nccl_transport(contexts);
    hang_next_nccl_call();
    transport->execute({.count = 1}, {{Operands{values, values}}});
  };
  EXPECT_EXIT(hang(true), testing::ExitedWithCode(3), "ncclCommInitAll did not return in 0.5 s");
  EXPECT_EXIT(hang(false), testing::ExitedWithCode(3), "ncclGroupEnd did not return");
}

TEST_F(Transports, WhatCannotStartIsTheMachinesFault) {
  std::deque<StreamContext> contexts;
  contexts.emplace_back(0);
  contexts.emplace_back(0);
  EXPECT_THAT(error_of<MachineError>([&] { gpu::nccl_transport(contexts); }),
              HasSubstr("use --transport shared-device"));
  EXPECT_THROW(check(cudaErrorNoKernelImageForDevice), MachineError);
}

__global__ void overrun(float* values, std::int64_t size) { values[size] = 0; }

TEST_F(Transports, AKernelsFaultBecomesTheStepsFault) {
  const TestSubject test(
      [](Bucket& bucket, Group& group, const HookSetup& setup) -> Task {
        launch(overrun, 1, 1, StreamContext::of(setup.device).stream(), floats(bucket.buffer),
               bucket.buffer.size());
        co_await group.all_reduce(bucket.buffer);
      },
      [](const BucketInfo&) { return Guarantees{}; }, &backend);
  const std::vector<Step> steps = steps_of(small_scenario(), test.subject());
  ASSERT_EQ(steps.size(), 1);
  EXPECT_THAT(steps[0].fault.value_or(Fault{}).message,
              HasSubstr("outside an allocation of 512 bytes"));
}

TEST_F(Transports, AHostTensorIsRefused) {
  const TestSubject test(
      [](Bucket&, Group& group, const HookSetup&) -> Task {
        const Tensor host = tensor_of({1});
        co_await group.all_reduce(host);
      },
      [](const BucketInfo&) { return Guarantees{}; }, &backend);
  for (const char* transport : {"nccl", "shared-device"}) {
    EXPECT_THAT(
        steps_of(small_scenario(), test.subject(transport))[0].fault.value_or(Fault{}).message,
        HasSubstr("not in device memory"));
  }
}

}  // namespace
}  // namespace gradrig::test
