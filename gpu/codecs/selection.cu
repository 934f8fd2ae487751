#include "gpu/codecs/selection.cuh"

namespace gradrig::gpu {
namespace {

__global__ void new_cut_kernel(Cut* cut, std::uint64_t key, std::int64_t ties) {
  *cut = {key, ties, 0, {}};
}

__global__ void choose_digit_kernel(Cut* cut, int shift) {
  int digit = kDigits - 1;
  for (; digit > 0 && cut->counts[digit] < cut->ties; --digit) {
    cut->ties -= cut->counts[digit];
  }
  *cut = {cut->key | (static_cast<std::uint64_t>(digit) << shift), cut->ties, 0, {}};
}

__device__ RunCounts operator+(RunCounts a, RunCounts b) {
  return {a.above + b.above, a.equal + b.equal};
}

// One block. Each thread sums a stretch of the runs, and then starts from the earlier threads'
// sums.
__global__ void scan_runs_kernel(Cut* cut, RunCounts* runs, std::int64_t count) {
  __shared__ RunCounts of_thread[kBlockSize];  // NOLINT(*-avoid-c-arrays): shared memory
  const std::int64_t stretch = divide_up(count, blockDim.x);
  const std::int64_t first = stretch * threadIdx.x;
  const std::int64_t end = first + stretch < count ? first + stretch : count;
  RunCounts total{};
  for (std::int64_t i = first; i < end; ++i) {
    total = total + runs[i];
  }
  of_thread[threadIdx.x] = total;
  __syncthreads();
  total = {};
  for (unsigned thread = 0; thread < threadIdx.x; ++thread) {
    total = total + of_thread[thread];
  }
  for (std::int64_t i = first; i < end; ++i) {
    const RunCounts own = runs[i];
    runs[i] = total;
    total = total + own;
  }
  if (threadIdx.x == blockDim.x - 1) {
    cut->selected =
        total.above + static_cast<std::uint32_t>(total.equal < cut->ties ? total.equal : cut->ties);
  }
}

}  // namespace

Cut* new_cut(StreamContext& context, std::uint64_t key, std::int64_t ties) {
  auto* cut = context.workspace<Cut>("cut", 1);
  launch(new_cut_kernel, 1, 1, context.stream(), cut, key, ties);
  return cut;
}

void choose_digit(StreamContext& context, Cut* cut, int shift) {
  launch(choose_digit_kernel, 1, 1, context.stream(), cut, shift);
}

void scan_runs(StreamContext& context, Cut* cut, RunCounts* runs, std::int64_t count) {
  const auto threads = static_cast<unsigned>(std::min<std::int64_t>(count, kBlockSize));
  launch(scan_runs_kernel, 1, threads, context.stream(), cut, runs, count);
}

}  // namespace gradrig::gpu
