#include "reference/powersgd/products.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <gradrig/layout.hpp>
#include <limits>
#include <stdexcept>
#include <utility>

#include "sim/base/clones.hpp"

// The loops take four columns of a factor at a time, which fills the registers. They call fma,
// which rounds alike everywhere, since the build disables automatic fusing. T is float or double.

namespace gradrig {
namespace {

using Eigen::Index;

constexpr Index kWidth = 4;
constexpr Index kLanes = 8;
/// The prefetch distance, in elements. The hardware prefetcher stops at each page boundary.
constexpr Index kAhead = 512;

template <typename T>
using Factor = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic>;

/// A factor, padded with zeros to whole groups of columns. It also gets extra rows, since columns
/// that lie a multiple of 4 KiB apart would alias in the cache.
template <typename T>
Factor<T> padded(const Matrix& factor) {
  Factor<T> all =
      Factor<T>::Zero(factor.rows() + (2 * kLanes), divide_up(factor.cols(), kWidth) * kWidth);
  all.topLeftCorner(factor.rows(), factor.cols()) = factor.cast<T>();
  return all;
}

/// The products of a row, whose entries `entry` gives, with the four columns of `q` from `k`.
template <typename T, typename Entry, typename Prefetch>
std::array<double, kWidth> row_times(Index columns, Entry entry, Prefetch prefetch,
                                     const Factor<T>& q, Index k) {
  const T* factor = &q(0, k);
  const Index stride = q.rows();
  std::array<double, kWidth> totals{};
  Index j = 0;
  while (j + kLanes <= columns) {
    std::array<std::array<T, kLanes>, kWidth> sums{};
    for (const Index end = std::min(columns, j + (kLanes * kTermsPerBlock)); j + kLanes <= end;
         j += kLanes) {
      prefetch(j);
#pragma omp simd
      for (Index lane = 0; lane < kLanes; ++lane) {
        const T value = entry(j + lane);
        for (Index c = 0; c < kWidth; ++c) {
          sums[c][lane] = std::fma(value, factor[(c * stride) + j + lane], sums[c][lane]);
        }
      }
    }
    for (Index c = 0; c < kWidth; ++c) {
      const auto pair = [&s = sums[c]](Index lane) { return double{s[lane]} + s[lane + 4]; };
      totals[c] += (pair(0) + pair(2)) + (pair(1) + pair(3));
    }
  }
  for (; j < columns; ++j) {
    const double value = entry(j);
    for (Index c = 0; c < kWidth; ++c) {
      totals[c] = std::fma(value, double{factor[(c * stride) + j]}, totals[c]);
    }
  }
  return totals;
}

template <typename T>
void multiply(Matrix& p, T* m, const T* residual, Index columns, const Factor<T>& q) {
  for (Index i = 0; i < p.rows(); ++i) {
    T* row = m + (i * columns);
    const T* kept = residual == nullptr ? row : residual + (i * columns);
    const auto prefetch = [=](Index j) {
      __builtin_prefetch(row + j + kAhead);
      __builtin_prefetch(kept + j + kAhead);
    };
    for (Index k = 0; k < p.cols(); k += kWidth) {
      const auto totals =
          k == 0 && residual != nullptr
              ? row_times(
                    columns, [=](Index j) { return row[j] += kept[j]; }, prefetch, q, k)
              : row_times(columns, [=](Index j) { return row[j]; }, prefetch, q, k);
      for (Index c = k; c < std::min(k + kWidth, p.cols()); ++c) {
        p(i, c) = totals[c - k];
      }
    }
  }
}

/// Adds `Rows` rows of M from `i`, each times its entries of P, to `sums`.
template <Index Rows, typename T>
void add_rows(Factor<T>& sums, const T* m, Index columns, const Factor<T>& p, Index i) {
  const T* rows = m + (i * columns);
  const Index stride = sums.rows();
  for (Index k = 0; k < p.cols(); k += kWidth) {
    const Eigen::Matrix<T, Rows, kWidth> weights = p.template block<Rows, kWidth>(i, k);
    T* factor = &sums(0, k);
#pragma omp simd
    for (Index j = 0; j < columns; ++j) {
      for (Index c = 0; c < kWidth; ++c) {
        T sum = factor[(c * stride) + j];
        for (Index row = 0; row < Rows; ++row) {
          sum = std::fma(weights(row, c), rows[(row * columns) + j], sum);
        }
        factor[(c * stride) + j] = sum;
      }
    }
  }
}

template <typename T>
void multiply_transposed(Matrix& q, const T* m, Index rows, const Factor<T>& p) {
  const Index columns = q.rows();
  Factor<T> sums(columns + (2 * kLanes), p.cols());
  for (Index i = 0; i < rows;) {
    sums.setZero();
    const Index end = std::min(rows, i + kTermsPerBlock);
    for (; i + 4 <= end; i += 4) {
      add_rows<4>(sums, m, columns, p, i);
    }
    for (; i < end; ++i) {
      add_rows<1>(sums, m, columns, p, i);
    }
    q += sums.topLeftCorner(columns, q.cols()).template cast<double>();
  }
}

/// Passes each entry of row `i` of P Qᵀ to `take`. `partial` holds zeros before and after.
template <typename T, typename Take>
void product_row(Eigen::VectorXd& partial, const Factor<T>& p, const Factor<T>& q, Index i,
                 Take take) {
  double* const sums = partial.data();
  const Index columns = partial.size();
  const auto add_group = [&](Index k, auto finish) {
    const Eigen::Matrix<T, 1, kWidth> weights = p.template block<1, kWidth>(i, k);
    const T* factor = &q(0, k);
    const Index stride = q.rows();
#pragma omp simd
    for (Index j = 0; j < columns; ++j) {
      T sum = 0;
      for (Index c = 0; c < kWidth; ++c) {
        sum = std::fma(weights(c), factor[(c * stride) + j], sum);
      }
      finish(j, sum);
    }
  };
  if (p.cols() == kWidth) {
    return add_group(0, take);
  }
  for (Index k = 0; k < p.cols(); k += kWidth) {
    add_group(k, [=](Index j, T sum) { sums[j] += sum; });
  }
  for (Index j = 0; j < columns; ++j) {
    take(j, static_cast<T>(std::exchange(sums[j], 0)));
  }
}

template <typename T>
void expand(T* m, T* residual, Index rows, Index columns, const Factor<T>& p, const Factor<T>& q) {
  constexpr T kLargest = std::numeric_limits<T>::max();
  Eigen::VectorXd partial = Eigen::VectorXd::Zero(columns);
  for (Index i = 0; i < rows; ++i) {
    T* row = m + (i * columns);
    if (residual == nullptr) {
      product_row(partial, p, q, i, [=](Index j, T sent) { row[j] = sent; });
      continue;
    }
    product_row(partial, p, q, i, [row, kept = residual + (i * columns)](Index j, T sent) {
      const T unsent = row[j] - sent;
      const T capped = unsent > kLargest ? kLargest : unsent;
      kept[j] = capped < -kLargest ? -kLargest : capped;
      row[j] = sent;
    });
  }
}

/// Calls `pass` with pointers to both tensors' values, or null for an empty residual. The 16-bit
/// types go through a float32 copy, which is returned.
template <typename Pass>
Tensor with_pointers(const Tensor& m, const Tensor& residual, Pass pass) {
  if (!m.on_host() ||
      (!residual.empty() && (residual.size() != m.size() || !fuses(m.dtype(), residual.dtype())))) {
    throw std::invalid_argument("the matrix is not on the host, or the residual does not match it");
  }
  Tensor wide = traits(m.dtype()).bytes == 2 ? m.copy_as(DType::float32) : m;
  void* kept = residual.empty() ? nullptr : residual.data();
  if (wide.dtype() == DType::float64) {
    pass(static_cast<double*>(wide.data()), static_cast<double*>(kept));
  } else {
    pass(static_cast<float*>(wide.data()), static_cast<float*>(kept));
  }
  return wide;
}

}  // namespace

bool fuses(DType matrix, DType residual) { return matrix == residual && traits(matrix).bytes > 2; }

GRADRIG_CLONED Matrix times(const Tensor& m, const Matrix& q, const Tensor& residual) {
  Matrix p(m.size() / q.rows(), q.cols());
  with_pointers(m, residual, [&]<typename T>(T* values, T* kept) {
    multiply(p, values, kept, q.rows(), padded<T>(q));
  });
  return p;
}

GRADRIG_CLONED Matrix transposed_times(const Tensor& m, const Matrix& p) {
  Matrix q = Matrix::Zero(m.size() / p.rows(), p.cols());
  with_pointers(m, {}, [&]<typename T>(T* values, T* /*kept*/) {
    multiply_transposed(q, values, p.rows(), padded<T>(p));
  });
  return q;
}

GRADRIG_CLONED void store_product(const Tensor& m, const Matrix& p, const Matrix& q,
                                  const Tensor& residual) {
  const Tensor wide =
      with_pointers(m.slice(0, p.rows() * q.rows()), residual, [&]<typename T>(T* values, T* kept) {
        expand(values, kept, p.rows(), q.rows(), padded<T>(p), padded<T>(q));
      });
  if (wide.dtype() != m.dtype()) {
    m.assign(wide);
  }
}

}  // namespace gradrig
