// The driver's interface compiles, and each of its calls is reported as unsupported.
#pragma once

#include <cuda_runtime.h>
#include <generated/driver.h>

#define __cuda_cuda_h__  // NOLINT(bugprone-reserved-identifier): programs test it
#define CUDAAPI
#define CUDA_CB
