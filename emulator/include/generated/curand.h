// Written by scripts/cuda-names.py, from the names and values of NVIDIA's interface.
// clang-format off
// NOLINTBEGIN
#pragma once
#include <builtins/unsupported.h>
#define CURAND_VER_BUILD 35
#define CURAND_VER_MAJOR 10
#define CURAND_VER_MINOR 4
#define CURAND_VER_PATCH 0
enum curandStatus { CURAND_STATUS_SUCCESS, CURAND_STATUS_VERSION_MISMATCH=100,
  CURAND_STATUS_NOT_INITIALIZED, CURAND_STATUS_ALLOCATION_FAILED, CURAND_STATUS_TYPE_ERROR,
  CURAND_STATUS_OUT_OF_RANGE, CURAND_STATUS_LENGTH_NOT_MULTIPLE,
  CURAND_STATUS_DOUBLE_PRECISION_REQUIRED, CURAND_STATUS_LAUNCH_FAILURE=201,
  CURAND_STATUS_PREEXISTING_FAILURE, CURAND_STATUS_INITIALIZATION_FAILED,
  CURAND_STATUS_ARCH_MISMATCH, CURAND_STATUS_INTERNAL_ERROR=999 };
using curandStatus_t = curandStatus;
enum curandRngType { CURAND_RNG_TEST, CURAND_RNG_PSEUDO_DEFAULT=100, CURAND_RNG_PSEUDO_XORWOW,
  CURAND_RNG_PSEUDO_MRG32K3A=121, CURAND_RNG_PSEUDO_MTGP32=141, CURAND_RNG_PSEUDO_MT19937,
  CURAND_RNG_PSEUDO_PHILOX4_32_10=161, CURAND_RNG_QUASI_DEFAULT=200, CURAND_RNG_QUASI_SOBOL32,
  CURAND_RNG_QUASI_SCRAMBLED_SOBOL32, CURAND_RNG_QUASI_SOBOL64, CURAND_RNG_QUASI_SCRAMBLED_SOBOL64
  };
using curandRngType_t = curandRngType;
enum curandOrdering { CURAND_ORDERING_PSEUDO_BEST=100, CURAND_ORDERING_PSEUDO_DEFAULT,
  CURAND_ORDERING_PSEUDO_SEEDED, CURAND_ORDERING_PSEUDO_LEGACY, CURAND_ORDERING_PSEUDO_DYNAMIC,
  CURAND_ORDERING_QUASI_DEFAULT=201 };
using curandOrdering_t = curandOrdering;
enum curandDirectionVectorSet { CURAND_DIRECTION_VECTORS_32_JOEKUO6=101,
  CURAND_SCRAMBLED_DIRECTION_VECTORS_32_JOEKUO6, CURAND_DIRECTION_VECTORS_64_JOEKUO6,
  CURAND_SCRAMBLED_DIRECTION_VECTORS_64_JOEKUO6 };
using curandDirectionVectorSet_t = curandDirectionVectorSet;
using curandDirectionVectors32_t = unsigned int[32];
using curandDirectionVectors64_t = unsigned long long[64];
struct curandGenerator_st;
using curandGenerator_t = struct curandGenerator_st *;
using curandDistribution_st = double;
using curandDistribution_t = curandDistribution_st *;
struct curandDistributionShift_st;
using curandDistributionShift_t = struct curandDistributionShift_st *;
struct curandDistributionM2Shift_st;
using curandDistributionM2Shift_t = struct curandDistributionM2Shift_st *;
struct curandHistogramM2_st;
using curandHistogramM2_t = struct curandHistogramM2_st *;
using curandHistogramM2K_st = unsigned int;
using curandHistogramM2K_t = curandHistogramM2K_st *;
using curandHistogramM2V_st = curandDistribution_st;
using curandHistogramM2V_t = curandHistogramM2V_st *;
struct curandDiscreteDistribution_st;
using curandDiscreteDistribution_t = struct curandDiscreteDistribution_st *;
enum curandMethod { CURAND_CHOOSE_BEST, CURAND_ITR, CURAND_KNUTH, CURAND_HITR, CURAND_M1, CURAND_M2,
  CURAND_BINARY_SEARCH, CURAND_DISCRETE_GAUSS, CURAND_REJECTION, CURAND_DEVICE_API,
  CURAND_FAST_REJECTION, CURAND_3RD, CURAND_DEFINITION, CURAND_POISSON };
using curandMethod_t = curandMethod;
namespace gradrig::emulator {
GRADRIG_UNSUPPORTED(curandStatus_t, curandCreateGenerator)
GRADRIG_UNSUPPORTED(curandStatus_t, curandCreateGeneratorHost)
GRADRIG_UNSUPPORTED(curandStatus_t, curandCreatePoissonDistribution)
GRADRIG_UNSUPPORTED(curandStatus_t, curandDestroyDistribution)
GRADRIG_UNSUPPORTED(curandStatus_t, curandDestroyGenerator)
GRADRIG_UNSUPPORTED(curandStatus_t, curandGenerate)
GRADRIG_UNSUPPORTED(curandStatus_t, curandGenerateBinomial)
GRADRIG_UNSUPPORTED(curandStatus_t, curandGenerateBinomialMethod)
GRADRIG_UNSUPPORTED(curandStatus_t, curandGenerateLogNormal)
GRADRIG_UNSUPPORTED(curandStatus_t, curandGenerateLogNormalDouble)
GRADRIG_UNSUPPORTED(curandStatus_t, curandGenerateLongLong)
GRADRIG_UNSUPPORTED(curandStatus_t, curandGenerateNormal)
GRADRIG_UNSUPPORTED(curandStatus_t, curandGenerateNormalDouble)
GRADRIG_UNSUPPORTED(curandStatus_t, curandGeneratePoisson)
GRADRIG_UNSUPPORTED(curandStatus_t, curandGeneratePoissonMethod)
GRADRIG_UNSUPPORTED(curandStatus_t, curandGenerateSeeds)
GRADRIG_UNSUPPORTED(curandStatus_t, curandGenerateUniform)
GRADRIG_UNSUPPORTED(curandStatus_t, curandGenerateUniformDouble)
GRADRIG_UNSUPPORTED(curandStatus_t, curandGetDirectionVectors32)
GRADRIG_UNSUPPORTED(curandStatus_t, curandGetDirectionVectors64)
GRADRIG_UNSUPPORTED(curandStatus_t, curandGetProperty)
GRADRIG_UNSUPPORTED(curandStatus_t, curandGetScrambleConstants32)
GRADRIG_UNSUPPORTED(curandStatus_t, curandGetScrambleConstants64)
GRADRIG_UNSUPPORTED(curandStatus_t, curandGetVersion)
GRADRIG_UNSUPPORTED(curandStatus_t, curandSetGeneratorOffset)
GRADRIG_UNSUPPORTED(curandStatus_t, curandSetGeneratorOrdering)
GRADRIG_UNSUPPORTED(curandStatus_t, curandSetPseudoRandomGeneratorSeed)
GRADRIG_UNSUPPORTED(curandStatus_t, curandSetQuasiRandomGeneratorDimensions)
GRADRIG_UNSUPPORTED(curandStatus_t, curandSetStream)
}
// NOLINTEND
