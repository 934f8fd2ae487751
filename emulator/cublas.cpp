#include <cublas_v2.h>

#include <gradrig/tensor.hpp>
#include <utility>

#include "emulator/detector/accesses.hpp"
#include "emulator/detector/findings.hpp"
#include "emulator/machine.hpp"
#include "emulator/memory.hpp"
#include "emulator/streams.hpp"
#include "sim/base/dtypes.hpp"

// A stand-in for cuBLAS's GEMM. It accumulates in the compute type, pairwise.

struct cublasContext {
  int device = 0;
  cudaStream_t stream = nullptr;
  cublasMath_t mode = CUBLAS_DEFAULT_MATH;
};

namespace gradrig::emulator {
namespace {

cublasStatus_t blas_api(const std::function<void()>& body,
                        const void* call_site = __builtin_return_address(0)) {
  return attempt_call(body, call_site) ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_INVALID_VALUE;
}

DType dtype_of(cudaDataType_t type) {
  switch (type) {
    case CUDA_R_64F:
      return DType::float64;
    case CUDA_R_32F:
      return DType::float32;
    case CUDA_R_16F:
      return DType::float16;
    case CUDA_R_16BF:
      return DType::bfloat16;
    default:
      end_unsupported("a matrix of that type", caller.call_site);
  }
}

/// A column-major matrix, as it is stored.
struct Operand {
  const void* data;
  DType dtype;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t leading;

  [[nodiscard]] std::size_t extent() const {
    return rows == 0 || columns == 0 ? 0 : ((columns - 1) * leading) + rows;
  }

  void advance(std::int64_t stride) {
    data = static_cast<const std::byte*>(data) + (stride * traits(dtype).bytes);
  }

  /// Whether the matrix overlaps a copy of itself that lies `offset` elements further on.
  [[nodiscard]] bool overlaps_copy_at(std::int64_t offset) const {
    const std::int64_t column = offset / leading;
    const std::int64_t row = offset % leading;
    return (column < columns && row < rows) || (column + 1 < columns && leading - row < rows);
  }

  void validate(std::string_view name, int device) const {
    require(leading >= std::max<std::int64_t>(1, rows),
            "the leading dimension of {} is {}, but it has {} rows, column-major", name, leading,
            rows);
    if (extent() > 0) {
      require_on_device(fmt::format("matrix {}", name), data, extent() * traits(dtype).bytes,
                        device);
    }
  }

  [[nodiscard]] Tensor column_at(std::int64_t j, Kind kind) const {
    Operand rest = *this;
    rest.advance(j * leading);
    use_range(rest.data, rows * traits(dtype).bytes, kind);
    auto* first = static_cast<std::byte*>(const_cast<void*>(rest.data));
    return {{std::shared_ptr<void>(), first}, dtype, rows, Tensor::Place::host};
  }

  /// Copies the elements into a dense array, by columns or by rows.
  template <typename Real>
  [[nodiscard]] std::vector<Real> packed(bool by_rows) const {
    std::vector<Real> all(rows * columns);
    std::vector<double> column(rows);
    for (std::int64_t j = 0; j < columns && rows > 0; ++j) {
      column_at(j, Kind::read).read(0, column);
      for (std::int64_t i = 0; i < rows; ++i) {
        all[by_rows ? (i * columns) + j : (j * rows) + i] = static_cast<Real>(column[i]);
      }
    }
    return all;
  }
};

struct Gemm {
  Operand a;
  Operand b;
  Operand c;
  bool transpose_a;
  bool transpose_b;
  std::int64_t k;
  /// Unless it is forbidden, cuBLAS may add partial sums in a 16-bit output type.
  bool reduced_precision;

  template <typename Real>
  // NOLINTNEXTLINE(misc-no-recursion): log(count) deep
  Real dot(const Real* x, const Real* y, std::int64_t count) const {
    if (count <= 16) {
      Real sum = 0;
      while (count-- > 0) {
        sum += x[count] * y[count];
      }
      return sum;
    }
    const std::int64_t half = count / 2;
    std::array<double, 2> parts{dot(x, y, half), dot(x + half, y + half, count - half)};
    if (reduced_precision) {
      round_to(c.dtype, parts);
    }
    return static_cast<Real>(parts[0] + parts[1]);
  }

  template <typename Real>
  void run(Real alpha, Real beta) const {
    const std::vector<Real> rows = a.packed<Real>(!transpose_a);
    const std::vector<Real> columns = b.packed<Real>(transpose_b);
    std::vector<double> column(c.rows);
    for (std::int64_t j = 0; j < c.columns; ++j) {
      const Tensor output = c.column_at(j, Kind::write);
      output.read(0, column);
      for (std::int64_t i = 0; i < c.rows; ++i) {
        const Real product = alpha * dot(rows.data() + (i * k), columns.data() + (j * k), k);
        column[i] = beta == 0 ? product : product + (beta * static_cast<Real>(column[i]));
      }
      output.write(0, column);
    }
  }

  template <typename Real>
  [[nodiscard]] Operation operation(const void* alpha, const void* beta) const {
    return {"cuBLAS", [*this, alpha = *static_cast<const Real*>(alpha),
                       beta = *static_cast<const Real*>(beta)] { run(alpha, beta); }};
  }

  void enqueue(Stream& stream, bool wide, const void* alpha, const void* beta) const {
    a.validate("A", stream.device);
    b.validate("B", stream.device);
    c.validate("C", stream.device);
    if (c.extent() > 0) {
      emulator::enqueue(stream,
                        wide ? operation<double>(alpha, beta) : operation<float>(alpha, beta));
    }
  }
};

}  // namespace

const char* cublasGetStatusString(cublasStatus_t status) {
  const MachineLock lock;
  return status == CUBLAS_STATUS_SUCCESS ? "no error" : machine().message.c_str();
}

cublasStatus_t cublasCreate(cublasHandle_t* handle) {
  return blas_api([&] { *handle = new cublasContext{current_device()}; });
}

cublasStatus_t cublasDestroy(cublasHandle_t handle) {
  const MachineLock lock;
  const std::unique_ptr<cublasContext> owned(handle);
  if (handle->device != current_device()) {
    // Nothing can act on a destructor's status, so the next call reports it.
    machine().fault("a cuBLAS handle was destroyed while another device was current");
  }
  return blas_api([] {});
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
  return blas_api([&] { handle->stream = stream; });
}

cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t mode) {
  return blas_api([&] { handle->mode = mode; });
}

cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b,
                            int m, int n, int k, const void* alpha, const void* a,
                            cudaDataType_t a_type, int lda, const void* b, cudaDataType_t b_type,
                            int ldb, const void* beta, void* c, cudaDataType_t c_type, int ldc,
                            cublasComputeType_t compute_type, cublasGemmAlgo_t algorithm) {
  caller.call_site = __builtin_return_address(0);
  return cublasGemmStridedBatchedEx(handle, op_a, op_b, m, n, k, alpha, a, a_type, lda, 0, b,
                                    b_type, ldb, 0, beta, c, c_type, ldc, 0, 1, compute_type,
                                    algorithm);
}

cublasStatus_t cublasGemmStridedBatchedEx(
    cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n, int k,
    const void* alpha, const void* a, cudaDataType_t a_type, int lda, long long stride_a,
    const void* b, cudaDataType_t b_type, int ldb, long long stride_b, const void* beta, void* c,
    cudaDataType_t c_type, int ldc, long long stride_c, int count, cublasComputeType_t compute_type,
    cublasGemmAlgo_t /*algorithm*/) {
  return blas_api([&] {
    require(handle->device == current_device(),
            "the cuBLAS handle is of device {}, but device {} is current", handle->device,
            current_device());
    require(m >= 0 && n >= 0 && k >= 0 && count >= 0,
            "a matrix or the batch has a negative dimension");
    require(a_type == b_type, "matrices A and B must have one type");
    const bool wide = compute_type == CUBLAS_COMPUTE_64F;
    if (!wide && (compute_type < CUBLAS_COMPUTE_32F || compute_type == CUBLAS_COMPUTE_32I)) {
      end_unsupported("a product that is computed in 16 bits or in integers", caller.call_site);
    }
    require(wide == (a_type == CUDA_R_64F) && (c_type == a_type || (c_type == CUDA_R_32F && !wide)),
            "the types of A, C and the computation do not go together");
    require(host_can_use(alpha) && host_can_use(beta), "alpha and beta must be in host memory");

    const bool transpose_a = op_a != CUBLAS_OP_N;
    const bool transpose_b = op_b != CUBLAS_OP_N;
    Gemm gemm{{a, dtype_of(a_type), transpose_a ? k : m, transpose_a ? m : k, lda},
              {b, dtype_of(b_type), transpose_b ? n : k, transpose_b ? k : n, ldb},
              {c, dtype_of(c_type), m, n, ldc},
              transpose_a,
              transpose_b,
              k,
              (handle->mode & CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION) == 0};
    for (int i = 1; i < count && ldc > 0; ++i) {
      require(!gemm.c.overlaps_copy_at(i * std::abs(stride_c)), "the batch's outputs overlap");
    }
    ++machine().costs.launches;
    Stream& stream = local_stream_of(handle->stream);
    for (int i = 0; i < count; ++i) {
      gemm.enqueue(stream, wide, alpha, beta);
      gemm.a.advance(stride_a);
      gemm.b.advance(stride_b);
      gemm.c.advance(stride_c);
    }
  });
}

}  // namespace gradrig::emulator
