// cuRAND in kernels. Every generator is Philox 4x32-10, so only Philox matches NVIDIA's integers.
#pragma once

#include <curand.h>

// NOLINTBEGIN(readability-identifier-naming): as in cuRAND
namespace gradrig::emulator {

struct curandStatePhilox4_32_10 {
  unsigned long long seed;
  unsigned long long subsequence;
  unsigned long long offset;
};
struct curandStateXORWOW : curandStatePhilox4_32_10 {};
struct curandStateMRG32k3a : curandStatePhilox4_32_10 {};
using curandStatePhilox4_32_10_t = curandStatePhilox4_32_10;
using curandStateXORWOW_t = curandStateXORWOW;
using curandStateMRG32k3a_t = curandStateMRG32k3a;
using curandState = curandStateXORWOW;
using curandState_t = curandStateXORWOW;

inline uint4 curand_Philox4x32_10(uint4 counter, uint2 key) {
  for (int round = 0; round < 10; ++round, key = {key.x + 0x9E3779B9, key.y + 0xBB67AE85}) {
    counter = {__umulhi(0xCD9E8D57, counter.z) ^ counter.y ^ key.x, 0xCD9E8D57 * counter.z,
               __umulhi(0xD2511F53, counter.x) ^ counter.w ^ key.y, 0xD2511F53 * counter.x};
  }
  return counter;
}

inline void curand_init(unsigned long long seed, unsigned long long subsequence,
                        unsigned long long offset, curandStatePhilox4_32_10* state) {
  *state = {seed, subsequence, offset};
}

inline void skipahead(unsigned long long count, curandStatePhilox4_32_10* state) {
  state->offset += count;
}

inline unsigned curand(curandStatePhilox4_32_10* state) {
  const auto halves = [](unsigned long long bits) { return make_uint2(bits, bits >> 32U); };
  const uint2 place = halves(state->offset / 4);
  const uint2 sequence = halves(state->subsequence);
  const uint4 bits =
      curand_Philox4x32_10({place.x, place.y, sequence.x, sequence.y}, halves(state->seed));
  const bool is_odd = state->offset % 2 == 1;
  const uint2 pair = state->offset++ % 4 < 2 ? uint2{bits.x, bits.y} : uint2{bits.z, bits.w};
  return is_odd ? pair.y : pair.x;
}

/// Returns a value in (0, 1].
inline float curand_uniform(curandStatePhilox4_32_10* state) {
  return (static_cast<float>(curand(state)) * 0x1p-32F) + 0x1p-33F;
}
inline double curand_uniform_double(curandStatePhilox4_32_10* state) {
  return (curand(state) + 1.0) * 0x1p-32;
}
inline double curand_normal_double(curandStatePhilox4_32_10* state) {
  const double radius = sqrt(-2 * log(curand_uniform_double(state)));
  return radius * sin(2 * M_PI * curand_uniform_double(state));
}
inline float curand_normal(curandStatePhilox4_32_10* state) {
  return static_cast<float>(curand_normal_double(state));
}

inline uint4 curand4(curandStatePhilox4_32_10* state) {
  return {curand(state), curand(state), curand(state), curand(state)};
}
inline float4 curand_uniform4(curandStatePhilox4_32_10* state) {
  return {curand_uniform(state), curand_uniform(state), curand_uniform(state),
          curand_uniform(state)};
}
inline float2 curand_normal2(curandStatePhilox4_32_10* state) {
  return {curand_normal(state), curand_normal(state)};
}
inline float4 curand_normal4(curandStatePhilox4_32_10* state) {
  return {curand_normal(state), curand_normal(state), curand_normal(state), curand_normal(state)};
}

}  // namespace gradrig::emulator
// NOLINTEND(readability-identifier-naming)
