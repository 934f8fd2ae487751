#include <thread>

#include "gpu/runtime/gemm.hpp"
#include "tests/gpu/emulated.hpp"

// The stand-ins for cuBLAS and NCCL. Each check is shown firing on a planted bug.

namespace gradrig::test {
namespace {

class Blas : public Emulated {
 protected:
  /// A 2x3 by 3x1 product, with arguments that a test may spoil.
  struct Product {
    cublasHandle_t handle;
    const void* alpha;
    int m = 2;
    int lda = 2;
    cudaDataType_t b_type = CUDA_R_32F;
    cublasComputeType_t compute = CUBLAS_COMPUTE_32F;
  };

  void multiply(const Product& product) {
    check(cublasGemmEx(product.handle, CUBLAS_OP_N, CUBLAS_OP_N, product.m, 1, 3, product.alpha,
                       a.data(), CUDA_R_32F, product.lda, b.data(), product.b_type, 3, &one,
                       c.data(), CUDA_R_32F, 2, product.compute, CUBLAS_GEMM_DEFAULT));
  }

  float one = 1;
  Tensor a = upload({1, 2, 3, 4, 5, 6});
  Tensor b = upload({1, 10, 100});
  Tensor c = upload({0.5, 0.25});
};

TEST_F(Blas, IsColumnMajor) {
  multiply({context.blas(), &one});
  EXPECT_THAT(download(c), ElementsAre(531.5, 642.25));
}

TEST_F(Blas, TheBackEndsWrapperIsRowMajor) {
  gpu::multiply(context, c, {a, 2, 3}, {b, 3, 1});
  EXPECT_THAT(download(c), ElementsAre(321, 654));
  gpu::multiply(context, c, gpu::MatrixView{a, 3, 2}.transpose(),
                gpu::MatrixView{b, 1, 3}.transpose());
  EXPECT_THAT(download(c), ElementsAre(531, 642));
}

TEST_F(Blas, ABatchStridesThroughEachOperand) {
  const Tensor columns = upload({1, 10, 100, 2, 20, 200});
  gpu::multiply(context, c, {a, 1, 3}, {columns, 3, 1}, 2);
  EXPECT_THAT(download(c), ElementsAre(321, 1308));
  EXPECT_THAT(failure_of([&] { gpu::multiply(context, c, {a, 1, 3}, {b, 3, 1}, 2); }),
              HasSubstr("matrix A takes 12 bytes from byte 12"));
  EXPECT_THAT(failure_of([&] {
                check(cublasGemmStridedBatchedEx(context.blas(), CUBLAS_OP_N, CUBLAS_OP_N, 1, 1, 3,
                                                 &one, a.data(), CUDA_R_32F, 1, 3, b.data(),
                                                 CUDA_R_32F, 3, 0, &one, c.data(), CUDA_R_32F, 1, 0,
                                                 2, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
              }),
              HasSubstr("outputs overlap"));
}

TEST_F(Blas, ABatchsOutputsMayInterleave) {
  const Tensor four = zeros(4);
  check(cublasGemmStridedBatchedEx(context.blas(), CUBLAS_OP_N, CUBLAS_OP_N, 1, 2, 1, &one,
                                   a.data(), CUDA_R_32F, 1, 1, b.data(), CUDA_R_32F, 1, 0, &one,
                                   four.data(), CUDA_R_32F, 2, 1, 2, CUBLAS_COMPUTE_32F,
                                   CUBLAS_GEMM_DEFAULT));
  EXPECT_THAT(download(four), ElementsAre(1, 2, 10, 20));
}

TEST_F(Blas, AHandleOnTheWrongStreamGivesAStaleResult) {
  check(cublasSetStream(context.blas(), nullptr));
  multiply({context.blas(), &one});
  EXPECT_THAT(download(c), ElementsAre(0.5, 0.25));
}

TEST_F(Blas, ReducesInLowPrecisionUnlessForbidden) {
  std::vector<double> terms(32);
  terms[0] = 256;
  terms[1] = 1;
  terms[16] = -256;
  const Tensor row = context.upload(tensor_of(terms, DType::bfloat16));
  const Tensor ones = context.upload(tensor_of(std::vector(32, 1.0), DType::bfloat16));
  const Tensor sum = context.allocate(DType::bfloat16, 1);
  gpu::multiply(context, sum, {row, 1, 32}, {ones, 32, 1});
  EXPECT_THAT(download(sum), ElementsAre(1));
  check(cublasSetMathMode(context.blas(), CUBLAS_DEFAULT_MATH));
  gpu::multiply(context, sum, {row, 1, 32}, {ones, 32, 1});
  EXPECT_THAT(download(sum), ElementsAre(0));
}

TEST_F(Blas, ChecksItsArguments) {
  const auto failure = [&](const Product& product) {
    return failure_of([&] { multiply(product); });
  };
  cublasHandle_t handle = context.blas();
  EXPECT_THAT(failure({.handle = handle, .alpha = &one, .lda = 1}),
              HasSubstr("leading dimension of A"));
  EXPECT_THAT(failure({.handle = handle, .alpha = &one, .m = 0, .lda = 0}),
              HasSubstr("leading dimension of A"));
  EXPECT_THAT(failure({.handle = handle, .alpha = &one, .lda = 3}),
              HasSubstr("matrix A takes 32 bytes"));
  EXPECT_THAT(failure({.handle = handle, .alpha = &one, .m = -1}), HasSubstr("negative"));
  EXPECT_THAT(failure({.handle = handle, .alpha = &one, .b_type = CUDA_R_16F}),
              HasSubstr("one type"));
  EXPECT_THAT(failure({.handle = handle, .alpha = &one, .compute = CUBLAS_COMPUTE_64F}),
              HasSubstr("do not go together"));
  EXPECT_THAT(failure({.handle = handle, .alpha = b.data()}), HasSubstr("host memory"));
  check(cudaSetDevice(1));
  EXPECT_THAT(failure({.handle = handle, .alpha = &one}), HasSubstr("handle is of device 0"));
}

TEST_F(Emulated, ABlasHandleMustBeDestroyedOnItsOwnDevice) {
  StreamContext(1).blas();
  context.make_current();
  EXPECT_EQ(failure_of([] {}), "nothing was thrown");

  cublasHandle_t handle = nullptr;
  check(cublasCreate(&handle));
  check(cudaSetDevice(1));
  EXPECT_THAT(failure_of([&] { cublasDestroy(handle); }), HasSubstr("another device was current"));
}

class Nccl : public Emulated {
 protected:
  Nccl() {
    check(ncclCommInitAll(comms.data(), 2, std::array{0, 1}.data()));
    context.make_current();
  }
  void TearDown() override { std::ranges::for_each(comms, ncclCommAbort); }

  [[nodiscard]] cudaStream_t stream(int rank) const {
    return rank == 0 ? context.stream() : second.stream();
  }

  void all_reduce(int rank, std::size_t count = 4, ncclRedOp_t op = ncclSum) {
    check(ncclAllReduce(data[rank], data[rank], count, ncclFloat32, op, comms[rank], stream(rank)));
  }

  template <typename Calls>
  std::string group_failure(Calls calls) {
    ncclGroupStart();
    const std::string early = failure_of(calls);
    const std::string late = failure_of([] { check(ncclGroupEnd()); });
    return early + "; " + late;
  }

  Tensor first_values = upload({1, 2, 3, 4});
  StreamContext second{1};
  Tensor second_values = second.upload(tensor_of({10, 20, 30, 40}));
  std::array<float*, 2> data{floats(first_values), floats(second_values)};
  std::array<ncclComm_t, 2> comms{};
};

__global__ void twice(float* values) { values[threadIdx.x] *= 2; }

TEST_F(Nccl, AKernelInsideTheGroupRunsBeforeTheCollective) {
  group_failure([&] {
    all_reduce(0);
    all_reduce(1);
    launch(twice, 1, 4, context.stream(), data[0]);
  });
  EXPECT_THAT(download(first_values), ElementsAre(12, 24, 36, 48));
}

TEST_F(Nccl, RefusesTwoRanksOnOneDevice) {
  std::array<ncclComm_t, 2> more{};
  EXPECT_THAT(failure_of([&] { check(ncclCommInitAll(more.data(), 2, std::array{0, 0}.data())); }),
              HasSubstr("two ranks on device 0"));
  EXPECT_THAT(failure_of([&] { check(ncclCommInitAll(more.data(), 1, std::array{-1}.data())); }),
              HasSubstr("no device"));
}

TEST_F(Nccl, ReportsASecondThreadOnADevice) {
  std::jthread([&] {
    ncclComm_t other = nullptr;
    EXPECT_THAT(ncclGetErrorString(ncclCommInitAll(&other, 1, std::array{1}.data())),
                HasSubstr("another thread has a communicator on device 1"));
    EXPECT_THAT(ncclGetErrorString(ncclSend(data[0], 1, ncclFloat32, 0, comms[0], nullptr)),
                HasSubstr("belongs to another thread"));
  }).join();
}

TEST_F(Nccl, ReportsWhatWouldHang) {
  EXPECT_THAT(failure_of([&] { all_reduce(0); }), HasSubstr("only 1 of 2 ranks"));
  EXPECT_THAT(failure_of([&] { check(ncclGroupEnd()); }), HasSubstr("no ncclGroupStart"));
  const auto with_second = [&](std::size_t count, ncclRedOp_t op) {
    return group_failure([&] {
      all_reduce(0);
      all_reduce(1, count, op);
    });
  };
  EXPECT_THAT(with_second(3, ncclSum), HasSubstr("disagree on the count"));
  EXPECT_THAT(with_second(0, ncclSum), HasSubstr("only 1 of 2 ranks"));
  EXPECT_THAT(with_second(4, ncclMax), HasSubstr("different collectives"));
  EXPECT_THAT(
      group_failure([&] { check(ncclSend(data[0], 1, ncclFloat32, 1, comms[0], stream(0))); }),
      HasSubstr("do not pair up"));
  EXPECT_THAT(group_failure([&] { all_reduce(0), zeros(1); }),
              HasSubstr("cudaMalloc inside an NCCL group"));
  EXPECT_THAT(group_failure([&] { all_reduce(0), check(cudaFree(data[0])); }),
              HasSubstr("cudaFree inside an NCCL group"));
}

TEST_F(Nccl, ChecksBuffersAndStreams) {
  const auto failure = [&](ncclResult_t result) { return failure_of([&] { check(result); }); };
  float* own = data[1];
  EXPECT_THAT(failure(ncclAllGather(own, own, 2, ncclFloat32, comms[1], stream(1))),
              HasSubstr("in-place"));
  EXPECT_THAT(failure(ncclReduceScatter(own, own, 2, ncclFloat32, ncclSum, comms[1], stream(1))),
              HasSubstr("in-place"));
  EXPECT_THAT(failure(ncclAllGather(own, own, 4, ncclFloat32, comms[1], stream(1))),
              HasSubstr("takes 32 bytes"));
  EXPECT_THAT(failure(ncclSend(data[0], 1, ncclFloat32, 0, comms[1], stream(1))),
              HasSubstr("is on device 0"));
  EXPECT_THAT(failure(ncclSend(own, 1, ncclFloat32, 0, comms[1], stream(0))),
              HasSubstr("its stream is on device 0"));
  EXPECT_THAT(failure(ncclBroadcast(own, own, 1, ncclFloat32, 2, comms[1], stream(1))),
              HasSubstr("no rank 2"));
}

TEST_F(Nccl, AStalledCollectiveCannotBeWaitedFor) {
  stall_next_collective(false);
  ncclGroupStart();
  all_reduce(0);
  all_reduce(1);
  check(ncclGroupEnd());
  EXPECT_EQ(cudaStreamQuery(stream(1)), cudaErrorNotReady);
  EXPECT_THAT(error_of<std::runtime_error>([&] { check(cudaStreamSynchronize(stream(0))); }),
              HasSubstr("never end"));
}

}  // namespace
}  // namespace gradrig::test
