#include <gradrig/elements.cuh>

#include "gpu/kernels/packets.cuh"
#include "gpu/kernels/passes.hpp"

namespace gradrig::gpu {
namespace {

constexpr int kColumnsAtOnce = 4;

/// A thread's part of the bucket: every `lanes`-th packet of one row. A warp stays in one unit.
struct Strip {
  int index = 0;
  DeviceUnit unit;
  std::int64_t row;
  std::int64_t lane;
  std::int64_t start;   ///< The row's offset in the unit.
  std::int64_t length;  ///< 0 or less for a thread past the last row.

  __device__ Strip(const DeviceUnit* table, int count) {
    for (int end = count; end - index > 1;) {
      const int middle = (index + end) / 2;
      (table[middle].first_warp <= element_index() / kWarp ? index : end) = middle;
    }
    unit = table[index];
    const std::int64_t thread = element_index() - (unit.first_warp * kWarp);
    row = thread / unit.lanes;
    lane = thread % unit.lanes;
    start = row * unit.columns;
    length = unit.size - start < unit.columns ? unit.size - start : unit.columns;
  }

  /// Calls `visit(column, elements left in the row)`.
  template <typename T, typename Visit>
  __device__ void for_each_packet(Visit visit) const {
    for (std::int64_t j = lane * kPacketSize<T>; j < length; j += unit.lanes * kPacketSize<T>) {
      visit(j, length - j);
    }
  }
};

/// A packet of residuals, with as many elements as a packet of the bucket.
template <typename S, typename T>
using Owed = Packet<S, kPacketSize<T>>;

template <typename S, typename T>
__device__ Owed<S, T> load_owed(const Strip& strip, const T* values, std::int64_t j,
                                std::int64_t left) {
  const auto gradient = Packet<T>::load(values + strip.unit.offset + strip.start + j, left);
  auto owed = Owed<S, T>::load(static_cast<const S*>(strip.unit.residual) + strip.start + j, left);
  for (int i = 0; i < kPacketSize<T>; ++i) {
    owed.at[i] = narrow<S>(widen(gradient.at[i]) + widen(owed.at[i]));
  }
  return owed;
}

template <typename S, typename T>
__device__ Packet<T> load_m(const Strip& strip, const T* values, std::int64_t j,
                            std::int64_t left) {
  if (strip.unit.residual == nullptr) {
    return Packet<T>::load(values + strip.unit.offset + strip.start + j, left);
  }
  const Owed<S, T> owed = load_owed<S>(strip, values, j, left);
  Packet<T> m;
  for (int i = 0; i < kPacketSize<T>; ++i) {
    m.at[i] = narrow<T>(widen(owed.at[i]));
  }
  return m;
}

template <typename T>
__device__ Wide<T> add_products(Wide<T> sum, const Packet<T>& a, const Packet<T>& b) {
  for (int i = 0; i < kPacketSize<T>; ++i) {
    sum = fma(widen(a.at[i]), widen(b.at[i]), sum);
  }
  return sum;
}

/// Sums over the row's lanes.
template <typename T>
__device__ void store_p(const Strip& strip, T* ps, std::int64_t k, Wide<T> sum) {
  for (auto distance = static_cast<int>(strip.unit.lanes / 2); distance > 0; distance /= 2) {
    sum += __shfl_xor_sync(~0U, sum, distance);
  }
  if (strip.lane == 0 && strip.length > 0) {
    ps[strip.unit.p_offset + (strip.row * strip.unit.rank) + k] = narrow<T>(sum);
  }
}

template <typename S, typename T>
__global__ void owe_and_multiply_kernel(std::int64_t /*threads*/, const DeviceUnit* table,
                                        int count, const T* values, T* owed, const T* qs, T* ps) {
  const Strip strip(table, count);
  const DeviceUnit& unit = strip.unit;
  for (std::int64_t first = 0; first == 0 || first < unit.rank; first += kColumnsAtOnce) {
    std::array<Wide<T>, kColumnsAtOnce> sums{};
    strip.for_each_packet<T>([&](std::int64_t j, std::int64_t left) {
      const Packet<T> m = load_m<S>(strip, values, j, left);
      if (first == 0) {
        m.store(owed + unit.owed_offset + strip.start + j, left);
      }
      for (int k = 0; k < kColumnsAtOnce; ++k) {
        if (first + k < unit.rank) {
          const T* q = qs + unit.q_offset + ((first + k) * unit.columns) + j;
          sums[k] = add_products(sums[k], m, Packet<T>::load(q, left));
        }
      }
    });
    for (int k = 0; k < kColumnsAtOnce; ++k) {
      if (first + k < unit.rank) {
        store_p(strip, ps, first + k, sums[k]);
      }
    }
  }
}

template <typename T>
struct Factors {
  const T* owed;
  const T* ps;
  const T* qs;

  [[nodiscard]] __device__ Packet<T> result(const Strip& strip, std::int64_t j,
                                            std::int64_t left) const {
    const DeviceUnit& unit = strip.unit;
    if (unit.rank == 0) {
      return Packet<T>::load(owed + unit.owed_offset + strip.start + j, left);
    }
    std::array<Wide<T>, kPacketSize<T>> sums{};
    for (std::int64_t k = 0; k < unit.rank; ++k) {
      const Wide<T> p = widen(ps[unit.p_offset + (strip.row * unit.rank) + k]);
      const auto q = Packet<T>::load(qs + unit.q_offset + (k * unit.columns) + j, left);
      for (int i = 0; i < kPacketSize<T>; ++i) {
        sums[i] = fma(p, widen(q.at[i]), sums[i]);
      }
    }
    Packet<T> product;
    for (int i = 0; i < kPacketSize<T>; ++i) {
      product.at[i] = narrow<T>(sums[i]);
    }
    return product;
  }
};

/// Reads only the factors, so it costs little compared with a pass.
template <typename T>
__global__ void flag_results_kernel(std::int64_t /*threads*/, const DeviceUnit* table, int count,
                                    Factors<T> factors, float* flags) {
  const Strip strip(table, count);
  strip.for_each_packet<T>([&](std::int64_t j, std::int64_t left) {
    for (const T value : factors.result(strip, j, left).at) {
      if (!isfinite(widen(value))) {
        atomicExch(&flags[strip.index], 1);
      }
    }
  });
}

template <typename T>
__device__ void keep_q(const Strip& strip, const T* qs) {
  const DeviceUnit& unit = strip.unit;
  const std::int64_t threads = unit.rows * unit.lanes;
  for (std::int64_t i = (strip.row * unit.lanes) + strip.lane; i < unit.columns * unit.rank;
       i += threads) {
    static_cast<T*>(unit.kept_q)[i] =
        qs[unit.q_offset + (i % unit.rank * unit.columns) + (i / unit.rank)];
  }
}

template <typename S, typename T>
__global__ void expand_and_keep_kernel(std::int64_t /*threads*/, const DeviceUnit* table, int count,
                                       Factors<T> factors, const float* flags, T* values,
                                       Wide<S> largest) {
  const Strip strip(table, count);
  const bool skipped = flags[strip.index] != 0;
  strip.for_each_packet<T>([&](std::int64_t j, std::int64_t left) {
    Packet<T> sent = factors.result(strip, j, left);
    if (skipped) {
      for (T& value : sent.at) {
        value = narrow<T>(NAN);
      }
    } else if (strip.unit.residual != nullptr) {
      Owed<S, T> kept = load_owed<S>(strip, values, j, left);
      for (int i = 0; i < kPacketSize<T>; ++i) {
        const auto unsent = static_cast<Wide<S>>(widen(kept.at[i]) - widen(sent.at[i]));
        kept.at[i] = narrow<S>(fmax(-largest, fmin(unsent, largest)));
      }
      kept.store(static_cast<S*>(strip.unit.residual) + strip.start + j, left);
    }
    sent.store(values + strip.unit.offset + strip.start + j, left);
  });
  if (!skipped && strip.length > 0) {
    keep_q(strip, factors.qs);
  }
}

/// Calls `function` with the values, and with a null pointer that carries the residual's type.
template <typename Function>
void with_both_types(const PassBuffers& buffers, Function function) {
  with_elements(buffers.values, [&]<typename T>(T* values) {
    with_elements(buffers.residual_dtype, nullptr, [&]<typename S>(S* type) {
      if constexpr (std::is_same_v<S, T> || sizeof(S) > sizeof(T)) {
        function(values, type);
      }
    });
  });
}

}  // namespace

void owe_and_multiply(const PassBuffers& buffers, cudaStream_t stream) {
  const DeviceUnits& units = buffers.units;
  with_both_types(buffers, [&]<typename T, typename S>(T* values, S* /*type*/) {
    launch_per_element(owe_and_multiply_kernel<S, T>, units.warps * kWarp, stream, units.table,
                       units.count, values, static_cast<T*>(buffers.owed.data()),
                       static_cast<const T*>(buffers.qs.data()),
                       static_cast<T*>(buffers.ps.data()));
  });
}

void expand_and_keep(const PassBuffers& buffers, cudaStream_t stream) {
  const DeviceUnits& units = buffers.units;
  auto* flags = static_cast<float*>(buffers.flags.data());
  check(cudaMemsetAsync(flags, 0, buffers.flags.bytes(), stream));
  with_both_types(buffers, [&]<typename T, typename S>(T* values, S* /*type*/) {
    const Factors<T> factors{static_cast<const T*>(buffers.owed.data()),
                             static_cast<const T*>(buffers.ps.data()),
                             static_cast<const T*>(buffers.qs.data())};
    launch_per_element(flag_results_kernel<T>, units.warps * kWarp, stream, units.table,
                       units.count, factors, flags);
    launch_per_element(expand_and_keep_kernel<S, T>, units.warps * kWarp, stream, units.table,
                       units.count, factors, flags, values,
                       static_cast<Wide<S>>(traits(buffers.residual_dtype).largest));
  });
}

}  // namespace gradrig::gpu
