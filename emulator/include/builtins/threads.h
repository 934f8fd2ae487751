// A thread's place in the grid, barriers, and the operations of a warp.
#pragma once

#include <builtins/vectors.h>

#include <cstdint>
#include <cstring>
#include <source_location>
#include <type_traits>

namespace gradrig::builtins {

/// The types that a shuffle can carry. The 16-bit floats specialise this.
template <typename T>
inline constexpr bool kFitsRegister = std::is_arithmetic_v<T> || std::is_enum_v<T>;

template <typename T>
std::uint64_t to_bits(T value) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof(T));
  return bits;
}

template <typename T>
T from_bits(std::uint64_t bits) {
  T value;
  std::memcpy(static_cast<void*>(&value), &bits, sizeof(T));
  return value;
}

struct BarrierCount {
  int raised;
  int arrived;
};

GRADRIG_EMULATOR_API BarrierCount barrier(bool predicate, std::source_location site);
GRADRIG_EMULATOR_API __attribute__((const)) int lane();
/// Waits for the lanes of `mask`, and returns the bits that lane `source` brought.
GRADRIG_EMULATOR_API std::uint64_t shuffle(unsigned mask, std::uint64_t bits, int source);
/// Waits for all threads of a cooperative launch.
GRADRIG_EMULATOR_API void grid_barrier(std::source_location site);
/// Bits that a GPU leaves undefined, for the reason given. They must not reach global memory.
GRADRIG_EMULATOR_API std::uint64_t undefined_bits(const char* reason);
/// Stops a long-running single thread from being reported as a hang.
GRADRIG_EMULATOR_API void note_progress();

template <typename T>
T undefined(T value, const char* reason) {
  std::memset(static_cast<void*>(&value), static_cast<int>(undefined_bits(reason)), sizeof(T));
  return value;
}

/// `place` counts within the caller's group of `width` lanes. Outside it, a lane keeps its value.
template <typename T>
T shuffle_within(unsigned mask, T value, int place, int width) {
  const int first = lane() & -width;
  return from_bits<T>(
      shuffle(mask, to_bits(value), place >= 0 && place < width ? first + place : lane()));
}

}  // namespace gradrig::builtins

namespace gradrig::emulator {

inline constexpr int warpSize = 32;

// These are constant for any one GPU thread, so reading them is not instrumented.
#define GRADRIG_INDEX(name, symbol)                                               \
  GRADRIG_EMULATOR_API extern thread_local constinit const uint3 name asm(symbol) \
      __attribute__((tls_model("initial-exec")));
GRADRIG_INDEX(threadIdx, "gradrig_thread_index")
GRADRIG_INDEX(blockIdx, "gradrig_block_index")
GRADRIG_INDEX(blockDim, "gradrig_block_size")
GRADRIG_INDEX(gridDim, "gradrig_grid_size")
#undef GRADRIG_INDEX

inline void __syncthreads(std::source_location site = std::source_location::current()) {
  builtins::barrier(false, site);
}
inline int __syncthreads_count(int predicate,
                               std::source_location site = std::source_location::current()) {
  return builtins::barrier(predicate != 0, site).raised;
}
inline int __syncthreads_or(int predicate,
                            std::source_location site = std::source_location::current()) {
  return builtins::barrier(predicate != 0, site).raised > 0 ? 1 : 0;
}
inline int __syncthreads_and(int predicate,
                             std::source_location site = std::source_location::current()) {
  return builtins::barrier(predicate == 0, site).raised == 0 ? 1 : 0;
}

GRADRIG_EMULATOR_API void __syncwarp(unsigned mask = ~0U);
GRADRIG_EMULATOR_API unsigned __ballot_sync(unsigned mask, int predicate);
GRADRIG_EMULATOR_API unsigned __activemask();
GRADRIG_EMULATOR_API void __nanosleep(unsigned nanoseconds);
GRADRIG_EMULATOR_API long long clock64();
[[noreturn]] GRADRIG_EMULATOR_API void __trap();

inline int __any_sync(unsigned mask, int predicate) {
  return __ballot_sync(mask, predicate) != 0 ? 1 : 0;
}
inline int __all_sync(unsigned mask, int predicate) {
  return __ballot_sync(mask, predicate == 0 ? 1 : 0) == 0 ? 1 : 0;
}

template <typename T>
  requires builtins::kFitsRegister<T>
T __shfl_sync(unsigned mask, T value, int source, int width = warpSize) {
  return builtins::shuffle_within(mask, value, source & (width - 1), width);
}

template <typename T>
  requires builtins::kFitsRegister<T>
T __shfl_down_sync(unsigned mask, T value, int delta, int width = warpSize) {
  return builtins::shuffle_within(mask, value, (builtins::lane() & (width - 1)) + (delta & 31),
                                  width);
}

template <typename T>
  requires builtins::kFitsRegister<T>
T __shfl_up_sync(unsigned mask, T value, int delta, int width = warpSize) {
  return builtins::shuffle_within(mask, value, (builtins::lane() & (width - 1)) - (delta & 31),
                                  width);
}

/// A lane can read from an earlier group of lanes, but not from a later one.
template <typename T>
  requires builtins::kFitsRegister<T>
T __shfl_xor_sync(unsigned mask, T value, int lane_mask, int width = warpSize) {
  const int source = builtins::lane() ^ (lane_mask & 31);
  return __shfl_sync(mask, value,
                     source <= (builtins::lane() | (width - 1)) ? source : builtins::lane());
}

}  // namespace gradrig::emulator

namespace gradrig::builtins {

/// Calls `visit(lane, value)` for each participating lane, in ascending order.
template <typename T, typename Visit>
void for_each_lane(unsigned mask, T value, Visit visit) {
  for (unsigned left = __ballot_sync(mask, 1); left != 0; left &= left - 1) {
    visit(__builtin_ctz(left), __shfl_sync(mask, value, __builtin_ctz(left)));
  }
}

}  // namespace gradrig::builtins

namespace gradrig::emulator {

template <typename T>
unsigned __match_any_sync(unsigned mask, T value) {
  unsigned same = 0;
  builtins::for_each_lane(mask, builtins::to_bits(value), [&](int lane, std::uint64_t other) {
    same |= (other == builtins::to_bits(value) ? 1U : 0U) << lane;
  });
  return same;
}

template <typename T>
unsigned __match_all_sync(unsigned mask, T value, int* are_equal) {
  *are_equal = __match_any_sync(mask, value) == __ballot_sync(mask, 1) ? 1 : 0;
  return *are_equal != 0 ? mask : 0;
}

#define GRADRIG_WARP_REDUCTION(name, expression)                               \
  template <typename T>                                                        \
    requires std::is_integral_v<T> && (sizeof(T) <= 4)                         \
  auto name(unsigned mask, T value) {                                          \
    auto a = +value;                                                           \
    builtins::for_each_lane(mask, a, [&](int lane, decltype(a) b) {            \
      a = lane == builtins::lane() ? a : static_cast<decltype(a)>(expression); \
    });                                                                        \
    return a;                                                                  \
  }

GRADRIG_WARP_REDUCTION(__reduce_add_sync, 0U + a + b)
GRADRIG_WARP_REDUCTION(__reduce_min_sync, b < a ? b : a)
GRADRIG_WARP_REDUCTION(__reduce_max_sync, b > a ? b : a)
GRADRIG_WARP_REDUCTION(__reduce_and_sync, (a & b))
GRADRIG_WARP_REDUCTION(__reduce_or_sync, a | b)
GRADRIG_WARP_REDUCTION(__reduce_xor_sync, a ^ b)
#undef GRADRIG_WARP_REDUCTION

}  // namespace gradrig::emulator
