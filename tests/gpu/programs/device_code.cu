// Device code gives a GPU's values, and harmless use of undefined ones gives no finding.
#include <cuda_fp16.h>

#include <cub/cub.cuh>

#include "cases.cuh"

#define EXPECT(holds) ((holds) ? void() : __trap())

#if __CUDA_ARCH__ >= 800
__device__ int only_for_new_gpus() { return 9; }
#else
__device__ int only_for_new_gpus() { return 1; }
#endif

#ifndef __CUDA_ARCH__
int only_for_host() { return 2; }
#endif

struct Side {
  __host__ __device__ static int number() {
#ifdef __CUDA_ARCH__
    return only_for_new_gpus();
#else
    return only_for_host();
#endif
  }
};

// Its own overloads must not hide CUDA's.
namespace library {
struct Half {
  __device__ operator __half() const { return 2; }
};
__device__ void __hadd() {}
__device__ __half doubled(Half value) { return __hadd(__shfl_sync(1, value, 0), __half(2)); }
}  // namespace library

__global__ void casts(float big, float nan, double huge) {
  EXPECT(static_cast<int>(big) == INT_MAX && static_cast<int>(-big) == INT_MIN);
  EXPECT(static_cast<unsigned>(big) == UINT_MAX && static_cast<unsigned>(-big) == 0);
  EXPECT(static_cast<long long>(huge) == LLONG_MAX && static_cast<int>(nan) == 0);
  EXPECT(static_cast<unsigned long long>(huge) == ULLONG_MAX);
  EXPECT(static_cast<unsigned long long>(-huge) == 0);
  // nvcc saturates these at 32 bits, but a half at its target's own width.
  EXPECT(static_cast<unsigned char>(big / -1e19F) == 0 && static_cast<signed char>(big) == -1);
  EXPECT(static_cast<signed char>(__float2half(200)) == 127);
  EXPECT(lrintf(big) == LONG_MAX && llroundf(2.5F) == 3);
  EXPECT(library::doubled({}) == __half(4) &&
         __hgt2_mask(__half2(1, 3), __half2(2, 2)) == 0xFFFF0000);
  const int implicit = big;
  EXPECT(implicit == INT_MAX && static_cast<int>(big / big) == 1);
  EXPECT(__fadd_ru(1, 1 / big) > 1 && __fmul_rd(nextafterf(1, 2), nextafterf(1, 0)) == 1);
  EXPECT(__vaddss4(0x7F01FF80, 0x010101FF) == 0x7F020080 && __vmaxu2(0x10002, 0x3) == 0x10003);
}

#define GIVES(expected, text, ...)          \
  {                                         \
    unsigned result;                        \
    asm(text : "=r"(result) : __VA_ARGS__); \
    EXPECT(result == (expected));           \
  }

__global__ void inline_ptx(unsigned* memory) {
  GIVES(127, "cvt.rni.sat.s8.f32 %0, %1;", "f"(300.0F))
  GIVES(4, "cvt.rni.s32.f32 %0, %1;", "f"(3.5F))
  GIVES(0x3C004000, "cvt.rn.f16x2.f32 %0, %1, %2;", "f"(1.0F), "f"(2.0F))
  GIVES(0x7E38, "{ .reg .b16 t; cvt.rn.satfinite.e4m3x2.f32 t, %1, %2; mov.b32 %0, {t, 0}; }",
        "f"(1e6F), "f"(1.0F))
  GIVES(0xFFFFFFFA, "bfe.s32 %0, %1, 4, 4;", "r"(0xA0))
  GIVES(0x1F34, "bfi.b32 %0, %1, %2, 8, 4;", "r"(0xFF), "r"(0x1234))
  GIVES(0xFF005580, "prmt.b32 %0, %1, %2, %3;", "r"(0x80), "r"(0x55), "n"(0x8140))
  GIVES(0x64000F, "lop3.b32 %0, %1, %2, %3, %4;", "r"(0xFF), "n"(0xF), "n"(0x640000), "n"(0xEA))
  GIVES(0, "shl.b32 %0, %1, %2;", "r"(1), "r"(32))
  GIVES(0x42004500, "fma.rn.f16x2 %0, %1, %1, %2;", "r"(0x3C004000), "r"(0x40003C00))
  GIVES(6, "{ .reg .pred p; setp.lt.s32 p, %1, 0; mov.u32 %0, 5; @p add.u32 %0, %0, 1; }", "r"(-1))
  GIVES(threadIdx.x ^ 1,
        "{ .reg .u32 l; mov.u32 l, %%laneid; shfl.sync.bfly.b32 %0, l, 1, 31, %1; }", "r"(3))
  __shared__ __align__(8) unsigned pairs[4];
  const auto own = static_cast<unsigned>(__cvta_generic_to_shared(pairs + (2 * threadIdx.x)));
  asm volatile("st.shared.v2.u32 [%0], {%1, %2};" ::"r"(own), "r"(1), "r"(2));
  GIVES(2, "ld.shared.u32 %0, [%1 + 4];", "r"(own))
  asm volatile("red.relaxed.gpu.global.add.u32 [%0], %1;" ::"l"(memory),
               "r"(pairs[2 * threadIdx.x]));
}

__global__ void harmless(int* out) {
  __shared__ cub::BlockReduce<int, 20>::TempStorage storage;
  const int t = threadIdx.x;
  const int next = __shfl_down_sync(~0U, t, 1);
  const int sum = cub::BlockReduce<int, 20>(storage).Sum(t < 19 ? next : 0);
  if (t == 0) {
    atomicAdd(out, sum);
  }
}

/// Asks for the storage, and then calls it with that.
template <typename Algorithm>
void with_storage(Algorithm algorithm) {
  std::size_t bytes = 0;
  algorithm(nullptr, bytes);
  algorithm(unwritten<char>(bytes), bytes);
}

#define RUN(algorithm, ...) \
  with_storage([&](void* room, std::size_t& bytes) { cub::algorithm(room, bytes, __VA_ARGS__); })

void device_wide() {
  float* keys = unwritten<float>(5);
  float* out = zeros<float>(5);
  int* places = unwritten(5);
  int* numbers = zeros(5);
  each_thread<<<1, 5>>>(KERNEL { keys[places[t] = t] = (t * 3 % 5) - 1; });  // -1 2 0 3 1
  using Floats = std::vector<float>;
  RUN(DeviceReduce::Sum, keys, out, 5);
  RUN(DeviceReduce::ArgMax, keys, out + 1, numbers, 5);
  REQUIRE(download(out, 2) == (Floats{5, 3}) && download(numbers, 1)[0] == 3);
  RUN(DeviceScan::ExclusiveSum, keys, out, 5);
  REQUIRE(download(out, 5) == (Floats{0, -1, 1, 1, 4}));
  RUN(DeviceSelect::If, keys, out, numbers, 5, [] __device__(float key) { return key > 0; });
  REQUIRE(download(out, 3) == (Floats{2, 3, 1}) && download(numbers, 1)[0] == 3);
  RUN(DeviceRadixSort::SortPairsDescending, keys, out, places, numbers, 5);
  REQUIRE(download(out, 5) == (Floats{3, 2, 1, 0, -1}));
  REQUIRE(download(numbers, 5) == (std::vector{3, 1, 4, 2, 0}));
  RUN(DeviceHistogram::HistogramEven, keys, numbers, 3, 0, 4, 5);
  REQUIRE(download(numbers, 2) == (std::vector{2, 2}));
  RUN(DeviceSegmentedReduce::Min, keys, out, 2, places, places + 3);
  REQUIRE(download(out, 2) == (Floats{-1, 0}));
}

int main(int count, char** words) {
  Cases cases;
  cases["passes"] = [] {
    int* out = zeros(2);
    each_thread<<<1, 1>>>(KERNEL {
      out[0] = Side::number();
#ifdef __CUDA_ARCH__
      out[1] = __CUDA_ARCH__;
#endif
    });
#ifndef __CUDA_ARCH__
    REQUIRE(Side::number() == 2 && download(out, 2) == (std::vector{9, 900}));
#else
    REQUIRE(false);
#endif
  };
  cases["casts"] = [] { casts<<<1, 1>>>(3e19F, NAN, 1e30); };
  cases["ptx"] = [] {
    auto* memory = zeros<unsigned>(1);
    inline_ptx<<<1, 2>>>(memory);
    REQUIRE(download(memory, 1)[0] == 2);
  };
  cases["undefined"] = [] {
    int* out = zeros(1);
    harmless<<<5, 20>>>(out);
    REQUIRE(download(out, 1)[0] == 5 * 190);
  };
  cases["cub"] = device_wide;
  return run(cases, count, words);
}
