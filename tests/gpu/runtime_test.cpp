#include "tests/gpu/emulated.hpp"

// The emulator's memory and streams. Each check is shown firing on a planted bug.

namespace gradrig::test {
namespace {

using DeviceMemory = Emulated;
using Streams = Emulated;

__global__ void store(float* values, int index, float value) { values[index] = value; }

__global__ void load(float* to, const float* values, int index) { *to = values[index]; }

struct Hidden {
  float* pointer;
};

__global__ void store_hidden(Hidden hidden) { *hidden.pointer = 1; }

TEST_F(DeviceMemory, StartsPoisoned) {
  for (const DType dtype : {DType::float64, DType::float32, DType::float16, DType::bfloat16}) {
    EXPECT_THAT(download(context.allocate(dtype, 5)), testing::Each(testing::IsNan()));
  }
}

TEST_F(DeviceMemory, AWriteOutsideIsCaught) {
  for (const int index : {-1, 5, 8, 500}) {
    begin_run(1);
    const Tensor five = zeros(5);
    EXPECT_THAT(
        failure_of([&] { launch(store, 1, 1, context.stream(), floats(five), index, 1.0F); }),
        HasSubstr("outside an allocation of 20 bytes"));
  }
}

TEST_F(DeviceMemory, AReadOutsideIsCaughtOrPoisoned) {
  const Tensor five = zeros(5);
  launch(load, 1, 1, context.stream(), floats(five), floats(five), 5);
  EXPECT_TRUE(std::isnan(download(five)[0]));
  EXPECT_THAT(
      failure_of([&] { launch(load, 1, 1, context.stream(), floats(five), floats(five), 8); }),
      HasSubstr("outside an allocation"));
}

TEST_F(DeviceMemory, AKernelMayNotBeGivenAHostPointer) {
  float host = 0;
  EXPECT_THAT(failure_of([&] { launch(store, 1, 1, context.stream(), &host, 0, 1.0F); }),
              HasSubstr("kernel argument 1 is not in device memory"));
}

TEST_F(DeviceMemory, TheHostMayNotTouchIt) {
  const Tensor tensor = zeros(4);
  context.synchronize();
  const volatile float* pointer = floats(tensor);
  EXPECT_THAT(failure_of([&] { EXPECT_EQ(float{*pointer}, 0); }),
              HasSubstr("the host read or wrote device memory"));
}

TEST_F(DeviceMemory, AnotherDevicesPointerIsCaught) {
  StreamContext other(1);
  const Tensor far = other.allocate(DType::float32, 4);
  context.make_current();
  EXPECT_THAT(failure_of([&] { launch(store, 1, 1, context.stream(), floats(far), 0, 1.0F); }),
              HasSubstr("is on device 1, but the work is on device 0"));
  begin_run(1);
  EXPECT_THAT(
      failure_of([&] { launch(store_hidden, 1, 1, context.stream(), Hidden{floats(far)}); }),
      HasSubstr("used the memory of device 1"));
}

TEST_F(DeviceMemory, FreedMemoryIsGone) {
  float* freed = floats(zeros(4));
  EXPECT_THAT(failure_of([&] { check(cudaFree(freed)); }), HasSubstr("cudaMalloc did not return"));
  EXPECT_THAT(failure_of([&] { launch(store_hidden, 1, 1, context.stream(), Hidden{freed}); }),
              HasSubstr("in no allocation"));
}

TEST_F(DeviceMemory, CopiesAndFillsAreChecked) {
  const Tensor four = zeros(4);
  std::array<float, 5> host{};
  const auto copy = [&](void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind) {
    return failure_of([&] { check(cudaMemcpyAsync(to, from, bytes, kind, context.stream())); });
  };
  EXPECT_THAT(copy(four.data(), host.data(), 20, cudaMemcpyHostToDevice),
              HasSubstr("takes 20 bytes"));
  EXPECT_THAT(copy(host.data(), four.data(), 4, cudaMemcpyHostToDevice),
              HasSubstr("not in device memory"));
  EXPECT_THAT(copy(four.data(), four.data(), 4, cudaMemcpyDeviceToHost),
              HasSubstr("should be in host memory"));
  EXPECT_THAT(failure_of([&] { check(cudaMemsetAsync(four.data(), 0, 17, context.stream())); }),
              HasSubstr("takes 17 bytes"));
}

TEST_F(DeviceMemory, AFaultSticksUntilTheNextRun) {
  const Tensor one = zeros(1);
  failure_of([&] { launch(store, 1, 1, context.stream(), floats(one), 1, 1.0F); });
  EXPECT_THAT(failure_of([&] { zeros(1); }), HasSubstr("outside an allocation"));
  begin_run(1);
  EXPECT_THAT(download(upload({3})), ElementsAre(3));
}

TEST_F(Streams, AMissingEventGivesAStaleValue) {
  const StreamContext side(0);
  const Tensor value = zeros(1);
  context.synchronize();
  launch(store, 1, 1, side.stream(), floats(value), 0, 7.0F);
  EXPECT_THAT(download(value), ElementsAre(0));
  context.wait_for(side);
  launch(store, 1, 1, side.stream(), floats(value), 0, 8.0F);
  EXPECT_THAT(download(value), ElementsAre(7));
}

TEST_F(Streams, APageableCopyArrivesLateButIsStagedAtOnce) {
  const Tensor value = zeros(1);
  context.synchronize();
  float host = 5;
  check(cudaMemcpy(value.data(), &host, sizeof host, cudaMemcpyHostToDevice));
  host = 6;
  EXPECT_THAT(download(value), ElementsAre(0));
  check(cudaMemcpy(&host, value.data(), sizeof host, cudaMemcpyDeviceToHost));
  EXPECT_EQ(host, 5);
}

TEST_F(Streams, BelongToTheirDevice) {
  const Tensor value = zeros(1);
  const StreamContext other(1);
  EXPECT_THAT(failure_of([&] { launch(store, 1, 1, context.stream(), floats(value), 0, 1.0F); }),
              HasSubstr("device 1 is current"));
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
  EXPECT_THAT(failure_of([&] { check(cudaEventRecord(event, context.stream())); }),
              HasSubstr("an event of device 1"));
  cudaEventDestroy(event);
  EXPECT_THAT(failure_of([] { check(cudaSetDevice(kMaxRanks)); }), HasSubstr("no device 16384"));
}

TEST_F(Streams, MisuseOfHandlesIsCaught) {
  cudaStream_t stream = nullptr;
  EXPECT_THAT(failure_of([&] { check(cudaStreamDestroy(nullptr)); }), HasSubstr("default stream"));
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  check(cudaStreamDestroy(stream));
  EXPECT_THAT(failure_of([&] { check(cudaStreamSynchronize(stream)); }), HasSubstr("destroyed"));
}

}  // namespace
}  // namespace gradrig::test
