// The language and the libraries. nvcc takes this file too.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <curand_kernel.h>

#include <cub/cub.cuh>

#include "cases.cuh"

namespace cg = cooperative_groups;

// Names that a program is free to take.
struct Stream {};
__device__ int lane_id() { return threadIdx.x % 32; }
__device__ float atomicMax(float* address, float) { return *address; }

__constant__ float weights[2];
__device__ int counts[2] = {1, 2}, *nowhere;
__managed__ int shown = 3;
static __device__ const int kSquares[] = {0, 1, 4, 9};
extern __shared__ __align__(16) unsigned char bytes[];

struct Buffer {
  Buffer() = default;
  Buffer(const Buffer&) = delete;
  operator int*() const { return values; }
  int* values = zeros(4);
};

template <typename T, int N>
struct Row {
  T items[N];
};

template <int Scale = 1, typename T>
__global__ void __launch_bounds__(32) store(T* to, const int* unused, int2 pair, int last = 4) {
  static __shared__ Row<T, 1 << 2> row;
  __shared__ alignas(16) union {
    int word;
    float real;
  } both;
  both.word = row.items[0] = unused == nullptr ? pair.x * pair.y : 0;
  *to = (row.items[0] + both.word + last) * Scale;
}

__global__ void set(int* __restrict__ to, int value) { to[threadIdx.x] = value++; }

__device__ __noinline__ int count_calls() {
  static int calls = 0;
  return ++calls;
}

__device__ int never_called(int x) {
  asm volatile("bfind.u32 %0, %1;" : "=r"(x) : "r"(x));
  return x;
}

#define LAUNCH(kernel, ...) kernel<<<dim3(1, 1), (2 >> 1)>>>(__VA_ARGS__)

void syntax(Cases& cases) {
  cases["launches"] = [] {
    const Buffer buffer;
    const dim3 gridDim(1);
    LAUNCH(store<10>, buffer.values, NULL, {2, 3});
    const auto pointer = set;
    // clang-format off
    pointer << <gridDim,
                2 >> >(buffer.values + 1, sizeof("<<<") + sizeof(R"(")<<<)"));
    // clang-format on
    REQUIRE(download(buffer.values, 3) == std::vector({160, 10, 10}));
    set<<<1, 1>>>(buffer, 1'000);
    REQUIRE(download(buffer.values, 1)[0] == 1000);
  };
  cases["variables"] = [] {
    const float given[] = {5, 7};
    cudaMemcpyToSymbol(weights, given, sizeof given);
    each_thread<<<1, 1, 4>>>(KERNEL {
      bytes[3] = kSquares[shown];
      counts[1] += weights[1] + bytes[3] + count_calls() + count_calls() + (nowhere ? 100 : 0);
      shown = lane_id();
    });
    int result[2];
    cudaMemcpyFromSymbol(result, counts, sizeof result);
    REQUIRE(result[1] == 21 && shown == 0);
    cudaSetDevice(1);
    cudaMemcpyFromSymbol(result, counts, sizeof result);
    REQUIRE(result[1] == 2);
    cudaSetDevice(0);
  };
}

#define EXPECT(holds) ((holds) ? void() : (printf("line %d: %s\n", __LINE__, #holds), __trap()))

__global__ void arithmetic() {
  EXPECT(__float2int_rn(2.5F) == 2 && __float2int_ru(2.1F) == 3 && __float2int_rd(-0.1F) == -1);
  EXPECT(__float2int_rz(1e20F) == INT_MAX && __float2uint_rn(-3) == 0 && __float2int_rn(NAN) == 0);
  EXPECT(__int2float_ru(16'777'217) == 16'777'218 && __int2float_rz(16'777'219) == 16'777'218);
  EXPECT(min(1.0F, NAN) == 1 && max(3U, 2) == 3 && __saturatef(2) == 1 && rsqrtf(4) == 0.5F);
  EXPECT(__brev(1) == 1U << 31 && __clz(0) == 32 && __ffs(8) == 4 && __mul24(-2, 3) == -6);
  EXPECT(__byte_perm(0x33221100, 0x77665544, 0x0527) == 0x00552277 &&
         __dp4a(0x01FF, 0x0203, 9) == 8);
  const __half2 pair = __floats2half2_rn(1.5F, -2);
  EXPECT(__hbeq2(__hfma2(pair, pair, __habs2(pair)), __floats2half2_rn(3.75F, 6)));
  EXPECT(__half2float(__hmax(__float2half(NAN), pair.y)) == -2 &&
         __hisinf(__float2half(-7e4F)) == -1);
  EXPECT(__half2float(__float2half_rz(7e4F)) == 65504 && __half2int_rn(pair.x) == 2);
  EXPECT(__bfloat162float(__float2bfloat16(256) + __float2bfloat16(1)) == 256);
}

__global__ void warps() {
  const int t = threadIdx.x;
  EXPECT(__shfl_down_sync(~0U, t, 2, 8) == (t % 8 < 6 ? t + 2 : t));
  EXPECT(__shfl_xor_sync(~0U, t, 8, 8) == (t & ~8) && __shfl_sync(~0U, t, 9, 8) == (t & ~7) + 1);
  EXPECT(__match_any_sync(~0U, t / 16) == (t % 32 < 16 ? 0xFFFFU : 0xFFFF0000U));
  EXPECT(__reduce_add_sync(~0U, t % 32) == 496 && __reduce_max_sync(~0U, t) == (t | 31));
  const auto tile = cg::tiled_partition<8>(cg::this_thread_block());
  EXPECT(cg::exclusive_scan(tile, 2) == 2 * (t % 8) && tile.ballot(t % 2) == 0xAA);
  const cg::thread_group four = cg::tiled_partition(cg::this_thread_block(), 4);
  EXPECT(four.thread_rank() == t % 4);
  __shared__ int grid[2][2], (*second)[2];
  t == 0 ? void((second = grid + 1)[0][1] = 7) : void();
  cg::sync(cg::this_thread_block());
  EXPECT(second[0][1] == 7);
  EXPECT(cg::reduce(tile, t, cg::less<int>()) == 8 * tile.meta_group_rank());
}

struct Plus {
  __device__ int operator()(int a, int b) const { return a + b; }
};

struct RunningTotal {
  __device__ int operator()(int sum) { return (total += sum) - sum; }
  int total;
};

__global__ void collectives(int* data) {
  using Scan = cub::BlockScan<int, 64>;
  __shared__ Scan::TempStorage scan;
  __shared__ cub::WarpReduce<int>::TempStorage warp[2];
  const int t = threadIdx.x;
  int items[2] = {1, 1};
  int sum = 0;
  Scan(scan).InclusiveSum(items, items, sum);
  EXPECT(items[1] == 2 * t + 2 && sum == 128);
  __syncthreads();
  RunningTotal prefix{10};
  Scan(scan).ExclusiveSum(1, sum, prefix);
  EXPECT(sum == 10 + t);
  __syncthreads();
  Scan(scan).ExclusiveScan(1, sum, Plus(), prefix);
  EXPECT(sum == 74 + t);
  int kept[2] = {-1, -1};
  cub::BlockLoad<int, 64, 2>().Load(data, kept, 0);
  int by_low_bit[1] = {t};
  cub::BlockRadixSort<int, 64, 1>().Sort(by_low_bit, 0, 1);
  EXPECT(kept[1] == -1 && by_low_bit[0] == t % 32 * 2 + t / 32);
  sum = cub::WarpReduce<int>(warp[t / 32]).Sum(t, 3);
  EXPECT(t % 32 != 0 || sum == 3 * t + 3);
  cub::BlockRadixSort<int, 64, 2>().SortDescending(items);
  cub::BlockStore<int, 64, 2, cub::BLOCK_STORE_TRANSPOSE>().Store(data, items, 127);
}

void libraries(Cases& cases) {
  cases["arithmetic"] = [] { arithmetic<<<1, 1>>>(); };
  cases["warps"] = [] { warps<<<1, 64, 0, cudaStreamPerThread>>>(); };
  cases["cub"] = [] {
    int* data = unwritten(127);
    collectives<<<1, 64>>>(data);
    REQUIRE(download(data, 127)[0] == 128 && download(data, 127)[126] == 2);
  };
  cases["curand"] = [] {
    auto* sum = zeros<float>(1);
    each_thread<<<1, 256>>>(KERNEL {
      curandStatePhilox4_32_10_t state;
      curand_init(0, t, 0, &state);
      // The known answer of Philox's authors, for a counter and a key of zeros.
      EXPECT(t != 0 || (curand(&state) == 0x6627E8D5 && curand(&state) == 0xE169C58D));
      atomicAdd(sum, curand_uniform(&state));
    });
    REQUIRE(fabsf(download(sum, 1)[0] - 128) < 20);
  };
}

int main(int count, char** words) {
  Cases cases;
  syntax(cases);
  libraries(cases);
  return run(cases, count, words);
}
