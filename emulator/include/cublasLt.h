// Only the names that a header of kernels mentions. A program that calls cuBLASLt does not link.
#pragma once

#include <cublas_v2.h>

namespace gradrig::emulator {

using cublasLtHandle_t = struct cublasLtContext*;
using cublasLtMatmulDesc_t = struct cublasLtMatmulDescOpaque_t*;
using cublasLtMatrixLayout_t = struct cublasLtMatrixLayoutOpaque_t*;

cublasStatus_t cublasLtCreate(cublasLtHandle_t* handle);

}  // namespace gradrig::emulator
