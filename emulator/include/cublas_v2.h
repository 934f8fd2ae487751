#pragma once

#include <cuda_bf16.h>
#include <cuda_runtime.h>
#include <generated/cublas.h>

#define CUBLAS_API_H_
#define CUBLAS_V2_H_

namespace gradrig::emulator {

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

__attribute__((always_inline)) inline cublasStatus_t cublasSgemm(
    cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n, int k,
    const float* alpha, const float* a, int lda, const float* b, int ldb, const float* beta,
    float* c, int ldc) {
  return cublasGemmEx(handle, op_a, op_b, m, n, k, alpha, a, CUDA_R_32F, lda, b, CUDA_R_32F, ldb,
                      beta, c, CUDA_R_32F, ldc, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);
}

inline cublasStatus_t cublasSetWorkspace(cublasHandle_t, void*, std::size_t) {
  return CUBLAS_STATUS_SUCCESS;
}

}  // namespace gradrig::emulator
