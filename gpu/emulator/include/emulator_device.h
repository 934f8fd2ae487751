#pragma once

#include <emulator_api.h>
#include <math.h>  // NOLINT(modernize-deprecated-headers): kernels call these without std::

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <source_location>
#include <utility>

// What kernels see. A block's threads are fibers of one host thread, and blocks run one at a time.

#define __global__
#define __device__
#define __host__
#define __shared__ static thread_local

namespace gradrig::emulator {

struct dim3 {
  // NOLINTNEXTLINE(google-explicit-constructor): as in CUDA
  constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
  unsigned x, y, z;
};

struct alignas(16) uint4 {
  unsigned x, y, z, w;
};

/// A store with the usual caching.
inline void __stwb(uint4* to, uint4 value) { std::memcpy(to, &value, sizeof(uint4)); }

inline constexpr int warpSize = 32;

GRADRIG_EMULATOR_API extern thread_local constinit dim3 threadIdx;
GRADRIG_EMULATOR_API extern thread_local constinit dim3 blockIdx;
GRADRIG_EMULATOR_API extern thread_local constinit dim3 blockDim;
GRADRIG_EMULATOR_API extern thread_local constinit dim3 gridDim;

GRADRIG_EMULATOR_API void __syncthreads(
    std::source_location site = std::source_location::current());

GRADRIG_EMULATOR_API int lane_id();
/// Waits for the lanes of `mask`, and returns the bits that lane `source` brought.
GRADRIG_EMULATOR_API std::uint64_t shuffle_bits(unsigned mask, std::uint64_t bits, int source);
GRADRIG_EMULATOR_API unsigned __ballot_sync(unsigned mask, int predicate);

inline void __syncwarp(unsigned mask = ~0U) { __ballot_sync(mask, 0); }
inline int __any_sync(unsigned mask, int predicate) {
  return __ballot_sync(mask, predicate) != 0 ? 1 : 0;
}
inline int __all_sync(unsigned mask, int predicate) {
  return __ballot_sync(mask, predicate == 0 ? 1 : 0) == 0 ? 1 : 0;
}

template <typename T>
T __shfl_sync(unsigned mask, T value, int source) {
  static_assert(sizeof(T) <= sizeof(std::uint64_t));
  std::uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof(T));
  bits = shuffle_bits(mask, bits, source & (warpSize - 1));
  std::memcpy(&value, &bits, sizeof(T));
  return value;
}

template <typename T>
T __shfl_xor_sync(unsigned mask, T value, int lane_mask) {
  return __shfl_sync(mask, value, lane_id() ^ lane_mask);
}

template <typename T>
T __shfl_down_sync(unsigned mask, T value, int delta) {
  const int lane = lane_id();
  return __shfl_sync(mask, value, lane + delta < warpSize ? lane + delta : lane);
}

template <typename T>
T __shfl_up_sync(unsigned mask, T value, int delta) {
  const int lane = lane_id();
  return __shfl_sync(mask, value, lane >= delta ? lane - delta : lane);
}

// Fibers switch only at barriers and warp operations, so plain updates are atomic.
template <typename T>
T atomicAdd(T* address, std::type_identity_t<T> value) {
  return std::exchange(*address, *address + value);
}

template <typename T>
T atomicMax(T* address, std::type_identity_t<T> value) {
  return std::exchange(*address, std::max(*address, value));
}

template <typename T>
T atomicOr(T* address, std::type_identity_t<T> value) {
  return std::exchange(*address, *address | value);
}

}  // namespace gradrig::emulator
