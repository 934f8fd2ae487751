#pragma once

#include <cuda_runtime.h>

namespace gradrig::emulator {

enum cublasStatus_t {
  CUBLAS_STATUS_SUCCESS = 0,
  CUBLAS_STATUS_ALLOC_FAILED = 3,
  CUBLAS_STATUS_INVALID_VALUE = 7,
};
enum cublasOperation_t { CUBLAS_OP_N = 0, CUBLAS_OP_T = 1 };
enum cublasComputeType_t { CUBLAS_COMPUTE_32F = 68, CUBLAS_COMPUTE_64F = 70 };
enum cublasGemmAlgo_t { CUBLAS_GEMM_DEFAULT = -1 };
enum cublasMath_t {
  CUBLAS_DEFAULT_MATH = 0,
  CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION = 16,
};

struct cublasContext;
using cublasHandle_t = cublasContext*;

GRADRIG_EMULATOR_API const char* cublasGetStatusString(cublasStatus_t status);
GRADRIG_EMULATOR_API cublasStatus_t cublasCreate(cublasHandle_t* handle);
inline cublasStatus_t cublasCreate_v2(cublasHandle_t* handle) { return cublasCreate(handle); }
GRADRIG_EMULATOR_API cublasStatus_t cublasDestroy(cublasHandle_t handle);
GRADRIG_EMULATOR_API cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream);
GRADRIG_EMULATOR_API cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t mode);
GRADRIG_EMULATOR_API cublasStatus_t
cublasGemmEx(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n,
             int k, const void* alpha, const void* a, cudaDataType_t a_type, int lda, const void* b,
             cudaDataType_t b_type, int ldb, const void* beta, void* c, cudaDataType_t c_type,
             int ldc, cublasComputeType_t compute_type, cublasGemmAlgo_t algorithm);
GRADRIG_EMULATOR_API cublasStatus_t cublasGemmStridedBatchedEx(
    cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n, int k,
    const void* alpha, const void* a, cudaDataType_t a_type, int lda, long long stride_a,
    const void* b, cudaDataType_t b_type, int ldb, long long stride_b, const void* beta, void* c,
    cudaDataType_t c_type, int ldc, long long stride_c, int count, cublasComputeType_t compute_type,
    cublasGemmAlgo_t algorithm);

}  // namespace gradrig::emulator
