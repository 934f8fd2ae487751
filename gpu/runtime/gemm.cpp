#include "gpu/runtime/gemm.hpp"

#include <array>
#include <utility>

namespace gradrig::gpu {
namespace {

int dimension(std::int64_t length) {
  if (!std::in_range<int>(length)) {
    throw std::length_error("a matrix is too long for cuBLAS's 32-bit dimensions");
  }
  return static_cast<int>(length);
}

int leading(const MatrixView& matrix) {
  return dimension(matrix.transposed ? matrix.rows : matrix.columns);
}

cublasOperation_t operation(const MatrixView& matrix) {
  return matrix.transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
}

}  // namespace

// cuBLAS is column-major, and sees every row-major matrix as its transpose: so ask for cᵀ = bᵀ aᵀ.
void multiply(StreamContext& context, const Tensor& c, const MatrixView& a, const MatrixView& b,
              std::int64_t count) {
  constexpr std::array kTypes{CUDA_R_64F, CUDA_R_32F, CUDA_R_16F, CUDA_R_16BF};
  const cudaDataType_t type = kTypes.at(static_cast<std::size_t>(c.dtype()));
  const auto gemm = [&]<typename Real>(Real one, cublasComputeType_t compute_type) {
    const Real zero = 0;
    check(cublasGemmStridedBatchedEx(context.blas(), operation(b), operation(a),
                                     dimension(b.columns), dimension(a.rows), dimension(a.columns),
                                     &one, b.values.data(), type, leading(b), b.rows * b.columns,
                                     a.values.data(), type, leading(a), a.rows * a.columns, &zero,
                                     c.data(), type, dimension(b.columns), a.rows * b.columns,
                                     dimension(count), compute_type, CUBLAS_GEMM_DEFAULT));
  };
  if (c.dtype() == DType::float64) {
    gemm(1.0, CUBLAS_COMPUTE_64F);
  } else {
    gemm(1.0F, CUBLAS_COMPUTE_32F);
  }
}

}  // namespace gradrig::gpu
