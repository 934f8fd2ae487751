// What is precompiled for each file of an extension that includes PyTorch.
#pragma once

#include <builtins/instrumented.h>
#include <cuda_fp8.h>

// A precompiled header is not rewritten. PyTorch's inline functions run as they are, in kernels
// too.
#undef __host__
#undef __device__
#define __host__
#define __device__

// torch/extension.h also has torch::nn and the like, which few extensions use. The compiler would
// instantiate their templates anew for each file, so gradrig first tries to do without them.
#define GRADRIG_HAS_TORCH_EXTENSION_H
#include <torch/library.h>
#include <torch/types.h>
#include <torch/version.h>
// No kernel calls the bindings.
#pragma GCC push_options
#pragma GCC optimize("O0")
#include <torch/csrc/Exceptions.h>
#include <torch/csrc/utils/pybind.h>
#pragma GCC pop_options

#undef __host__
#undef __device__
#define __host__ __host__
#define __device__ __device__
