// Selection by key, wholly on the device: a radix select finds the cut, a byte at a time, and a
// compaction lists the indices above it. `Keys` has kBits, and gives the key of an index.
#pragma once

#include <cstdint>

#include "gpu/codecs/workspace_codec.cuh"

namespace gradrig::gpu {

inline constexpr int kDigits = 256;
/// The number of consecutive indices that one thread handles.
inline constexpr int kRun = 32;

/// Selects the keys above `key`, and the first `ties` of those equal to it.
struct Cut {
  std::uint64_t key;
  std::int64_t ties;
  std::uint32_t selected;         ///< How many keys that selects, once they are listed.
  std::uint32_t counts[kDigits];  // NOLINT(*-avoid-c-arrays): for atomics. Zero between steps.
};

/// The counts of one run. After the scan, the totals of all earlier runs.
struct RunCounts {
  std::uint32_t above;
  std::uint32_t equal;
};

Cut* new_cut(StreamContext& context, std::uint64_t key, std::int64_t ties);
/// Fixes the cut's byte at `shift` from its counts.
void choose_digit(StreamContext& context, Cut* cut, int shift);
void scan_runs(StreamContext& context, Cut* cut, RunCounts* runs, std::int64_t count);

template <typename Visit>
__device__ void for_own_run(std::int64_t size, Visit visit) {
  const std::int64_t first = kRun * element_index();
  for (std::int64_t i = first; i < first + kRun && i < size; ++i) {
    visit(i);
  }
}

/// Counts the byte at `shift`, among the keys that agree with the cut in their higher bytes.
template <typename Keys>
__global__ void count_digits_kernel(std::int64_t /*threads*/, Keys keys, std::int64_t size,
                                    Cut* cut, int shift) {
  __shared__ std::uint32_t counts[kDigits];  // NOLINT(*-avoid-c-arrays): shared memory
  for (unsigned digit = threadIdx.x; digit < kDigits; digit += blockDim.x) {
    counts[digit] = 0;
  }
  __syncthreads();
  const std::uint64_t prefix = cut->key >> shift >> 8U;
  for (std::int64_t i = element_index(); i < size; i += std::int64_t{gridDim.x} * blockDim.x) {
    if (const std::uint64_t key = keys(i) >> shift; key >> 8U == prefix) {
      atomicAdd(&counts[key % kDigits], 1U);
    }
  }
  __syncthreads();
  for (unsigned digit = threadIdx.x; digit < kDigits; digit += blockDim.x) {
    if (counts[digit] > 0) {
      atomicAdd(&cut->counts[digit], counts[digit]);
    }
  }
}

template <typename Keys>
__global__ void count_runs_kernel(std::int64_t count, Keys keys, std::int64_t size, const Cut* cut,
                                  RunCounts* runs) {
  if (element_index() < count) {
    RunCounts own{};
    for_own_run(size, [&](std::int64_t i) {
      own.above += keys(i) > cut->key ? 1 : 0;
      own.equal += keys(i) == cut->key ? 1 : 0;
    });
    runs[element_index()] = own;
  }
}

template <typename Keys>
__global__ void list_runs_kernel(std::int64_t count, Keys keys, std::int64_t size, const Cut* cut,
                                 const RunCounts* runs, std::uint32_t* indices) {
  if (element_index() < count) {
    std::int64_t equal = runs[element_index()].equal;
    std::int64_t place = runs[element_index()].above + (equal < cut->ties ? equal : cut->ties);
    for_own_run(size, [&](std::int64_t i) {
      if (const std::uint64_t key = keys(i);
          key > cut->key || (key == cut->key && equal++ < cut->ties)) {
        indices[place++] = static_cast<std::uint32_t>(i);
      }
    });
  }
}

/// Turns a cut with key 0 and n ties into one that selects the n largest keys.
template <typename Keys>
void radix_select(StreamContext& context, Keys keys, std::int64_t size, Cut* cut) {
  for (int shift = Keys::kBits - 8; shift >= 0; shift -= 8) {
    launch_per_element(count_digits_kernel<Keys>, divide_up(size, kRun), context.stream(), keys,
                       size, cut, shift);
    choose_digit(context, cut, shift);
  }
}

/// The indices that the cut selects, ascending, in the stream context's workspace. There are at
/// most `most`.
template <typename Keys>
const std::uint32_t* compact(StreamContext& context, Keys keys, std::int64_t size, Cut* cut,
                             std::int64_t most) {
  const std::int64_t count = divide_up(size, kRun);
  auto* runs = context.workspace<RunCounts>("runs", count);
  auto* indices = context.workspace<std::uint32_t>("indices", most);
  launch_per_element(count_runs_kernel<Keys>, count, context.stream(), keys, size, cut, runs);
  scan_runs(context, cut, runs, count);
  launch_per_element(list_runs_kernel<Keys>, count, context.stream(), keys, size, cut, runs,
                     indices);
  return indices;
}

}  // namespace gradrig::gpu
