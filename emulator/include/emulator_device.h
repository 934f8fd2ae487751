#pragma once

// What kernels see.

// NOLINTBEGIN(bugprone-reserved-identifier)
#ifdef GRADRIG_INSTRUMENTED
// These stay in the text, for emulator/compiler/rewrite.cpp.
#define __global__ __global__
#define __device__ __device__
#define __host__ __host__
#define __shared__ __shared__
#define __constant__ __constant__
#define __managed__ __managed__
// The host compiler would keep a value in a register across a barrier.
#define __restrict__
#define __launch_bounds__(...) __launch_bounds__(__VA_ARGS__)
#else
#define __global__
#define __device__
#define __host__
#define __shared__ static thread_local
#define __launch_bounds__(...)
#endif

#define __forceinline__ inline
#define __maxnreg__(count)
#define __builtin_assume(holds) void()
#define __builtin_align__(bytes) __align__(bytes)
#define __grid_constant__
#define __align__(bytes) __attribute__((aligned(bytes)))
// NOLINTEND(bugprone-reserved-identifier)

#include <builtins/atomics.h>
#include <builtins/math.h>
#include <builtins/ptx.h>
#include <builtins/simd.h>
#include <builtins/threads.h>
#include <builtins/vectors.h>
