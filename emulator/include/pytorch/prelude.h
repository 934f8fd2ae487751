// What is precompiled for each file of an extension that includes PyTorch.
#pragma once

#include <builtins/instrumented.h>
#include <cuda_fp8.h>

// A precompiled header is not rewritten. PyTorch's inline functions run as they are, in kernels too.
#undef __host__
#undef __device__
#define __host__
#define __device__

#include <torch/extension.h>

#undef __host__
#undef __device__
#define __host__ __host__
#define __device__ __device__
