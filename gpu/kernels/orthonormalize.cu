#include <algorithm>
#include <gradrig/elements.cuh>

#include "compressors/powersgd/dead_columns.hpp"
#include "gpu/kernels/orthonormalize.hpp"

// One block does one matrix. A thread touches the same rows throughout, so only the reductions
// need barriers.

namespace gradrig::gpu {
namespace {

/// Combines one value from each thread, and gives every thread the same result.
template <typename Combine>
__device__ double block_reduce(double value, Combine combine) {
  __shared__ double of_warp[kBlockSize / kWarp];  // NOLINT(*-avoid-c-arrays): shared memory
  for (int distance = kWarp / 2; distance > 0; distance /= 2) {
    value = combine(value, __shfl_xor_sync(~0U, value, distance));
  }
  __syncthreads();  // The last reduction's results may still be being read.
  if (threadIdx.x % kWarp == 0) {
    of_warp[threadIdx.x / kWarp] = value;
  }
  __syncthreads();
  double total = of_warp[0];
  for (unsigned warp = 1; warp < blockDim.x / kWarp; ++warp) {
    total = combine(total, of_warp[warp]);
  }
  return total;
}

template <typename Visit>
__device__ void for_own_rows(std::int64_t rows, Visit visit) {
  for (std::int64_t i = threadIdx.x; i < rows; i += blockDim.x) {
    visit(i);
  }
}

__device__ double dot(const double* a, const double* b, std::int64_t rows) {
  double sum = 0;
  for_own_rows(rows, [&](std::int64_t i) { sum = fma(a[i], b[i], sum); });
  return block_reduce(sum, [](double x, double y) { return x + y; });
}

/// Makes column `j` of the column-major `basis` orthonormal to the earlier ones, or zero if it is
/// dead. Returns whether it lives.
__device__ bool extend_basis(double* basis, std::int64_t rows, std::int64_t j, double epsilon) {
  double* column = basis + (j * rows);

  // A power of two brings the largest entry near 1, so that squares neither overflow nor vanish.
  double peak = 0;
  for_own_rows(rows, [&](std::int64_t i) { peak = fmax(peak, fabs(column[i])); });
  peak = block_reduce(peak, [](double x, double y) { return fmax(x, y); });
  int exponent = 0;
  if (isfinite(peak)) {
    frexp(peak, &exponent);
  }
  for_own_rows(rows, [&](std::int64_t i) { column[i] = ldexp(column[i], -exponent); });

  const double length = sqrt(dot(column, column, rows));
  for (int pass = 0; pass < 2; ++pass) {
    for (const double* earlier = basis; earlier != column; earlier += rows) {
      const double overlap = dot(earlier, column, rows);
      for_own_rows(rows, [&](std::int64_t i) { column[i] = fma(-overlap, earlier[i], column[i]); });
    }
  }
  const double remainder = j == 0 ? length : sqrt(dot(column, column, rows));
  const bool is_dead =
      isfinite(length) && remainder <= fmax(kDeadColumnRatio * length, ldexp(epsilon, -exponent));
  for_own_rows(rows, [&](std::int64_t i) { column[i] = is_dead ? 0 : column[i] / remainder; });
  return !is_dead;
}

template <typename T>
__global__ void orthonormalize_qs_kernel(const DeviceUnit* table, T* transposed, T* row_major,
                                         double* workspace, std::uint32_t seed,
                                         std::int64_t iteration) {
  const DeviceUnit unit = table[blockIdx.x];
  const std::int64_t rows = unit.columns;
  const T* kept = static_cast<const T*>(unit.kept_q);
  double* basis = workspace + unit.q_offset;
  for (std::int64_t j = 0; j < unit.rank; ++j) {
    double* column = basis + (j * rows);
    for_own_rows(rows, [&](std::int64_t i) { column[i] = widen(kept[(i * unit.rank) + j]); });
    if (!extend_basis(basis, rows, j, 0)) {
      const CounterRng draws = redraws(seed, iteration, unit.number);
      for_own_rows(
          rows, [&](std::int64_t i) { column[i] = (2 * draws.uniform((i * unit.rank) + j)) - 1; });
      extend_basis(basis, rows, j, 0);
    }
    for_own_rows(rows, [&](std::int64_t i) {
      row_major[unit.q_offset + (i * unit.rank) + j] = transposed[unit.q_offset + (j * rows) + i] =
          narrow<T>(column[i]);
    });
  }
}

template <typename T>
__global__ void orthonormalize_ps_kernel(const DeviceUnit* table, T* ps, double* workspace,
                                         double epsilon) {
  const DeviceUnit unit = table[blockIdx.x];
  T* p = ps + unit.p_offset;
  double* basis = workspace + unit.p_offset;
  for (std::int64_t j = 0; j < unit.rank; ++j) {
    double* column = basis + (j * unit.rows);
    for_own_rows(unit.rows, [&](std::int64_t i) { column[i] = widen(p[(i * unit.rank) + j]); });
    extend_basis(basis, unit.rows, j, epsilon);
    for_own_rows(unit.rows, [&](std::int64_t i) { p[(i * unit.rank) + j] = narrow<T>(column[i]); });
  }
}

/// Chooses whole warps, and gives each thread a few rows to sum before the block synchronises.
unsigned threads_for_rows(std::int64_t rows) {
  return kWarp * std::clamp<std::int64_t>(rows / 4 / kWarp, 1, kBlockSize / kWarp);
}

}  // namespace

void orthonormalize_qs(const PassBuffers& buffers, const Tensor& bases, std::uint32_t seed,
                       std::int64_t iteration, const Tensor& workspace, cudaStream_t stream) {
  if (const DeviceUnits& units = buffers.units; units.matrices > 0) {
    with_elements(buffers.qs, [&]<typename T>(T* transposed) {
      launch(orthonormalize_qs_kernel<T>, units.matrices, threads_for_rows(units.longest_q), stream,
             units.table, transposed, static_cast<T*>(bases.data()),
             static_cast<double*>(workspace.data()), seed, iteration);
    });
  }
}

void orthonormalize_ps(const PassBuffers& buffers, double epsilon, const Tensor& workspace,
                       cudaStream_t stream) {
  if (const DeviceUnits& units = buffers.units; units.matrices > 0) {
    with_elements(buffers.ps, [&]<typename T>(T* ps) {
      launch(orthonormalize_ps_kernel<T>, units.matrices, threads_for_rows(units.longest_p), stream,
             units.table, ps, static_cast<double*>(workspace.data()), epsilon);
    });
  }
}

}  // namespace gradrig::gpu
