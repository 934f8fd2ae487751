// Each block quantiser is a rule: how a block's moments give its scalars, how a value gives its
// code, and what a code stands for. Three kernels apply any rule.
#pragma once

#include <type_traits>

#include "gpu/codecs/moments.hpp"
#include "gpu/codecs/workspace_codec.cuh"

namespace gradrig::gpu {

using Scalars = const std::uint8_t*;

/// The value of a code in two's complement.
__device__ inline float signed_value(std::uint32_t code, int bits) {
  return static_cast<float>(static_cast<int>(code << (32 - bits)) >> (32 - bits));
}

/// The base of a rule that has its scale from Codec::measure(), and needs no moments.
struct MeasuredRule {};

template <typename Rule>
concept Measured = std::is_base_of_v<MeasuredRule, Rule>;

template <typename Rule, typename Byte>
__device__ Byte* scalars_of(Byte* message, std::int64_t block) {
  return message + (block * Rule::kScaleBytes);
}

template <typename Rule>
__global__ void put_scalars_kernel(std::int64_t blocks, Rule rule, std::uint8_t* message,
                                   const Moments* moments) {
  if (const std::int64_t block = element_index(); block < blocks) {
    if constexpr (Measured<Rule>) {
      rule.begin(scalars_of<Rule>(message, block));
    } else {
      rule.begin(moments[block], scalars_of<Rule>(message, block));
    }
  }
}

template <typename Rule>
__global__ void put_codes_kernel(std::int64_t /*threads*/, Rule rule, std::uint8_t* message,
                                 const float* values, std::int64_t size, CounterRng draws,
                                 std::int64_t first) {
  put_own_codes(scalars_of<Rule>(message, divide_up(size, rule.length)), rule.bits, size,
                [&](std::int64_t i) {
                  return rule.code(scalars_of<Rule>(message, i / rule.length), values[i],
                                   draws.uniform(first + i));
                });
}

template <typename Rule>
__global__ void add_codes_kernel(std::int64_t size, Rule rule, float* sum,
                                 const std::uint8_t* message, float sign) {
  if (const std::int64_t i = element_index(); i < size) {
    const std::uint32_t code =
        code_at(scalars_of<Rule>(message, divide_up(size, rule.length)), i, rule.bits);
    sum[i] += sign * rule.value(scalars_of<Rule>(message, i / rule.length), code);
  }
}

template <typename Rule>
class Quantiser : public WorkspaceCodec {
 public:
  using WorkspaceCodec::WorkspaceCodec;

  void encode(const Chunk& chunk, const Tensor& values, const Tensor& message) override {
    const Rule rule(options(), chunk);
    const Groups blocks = Groups::blocks(chunk.size, rule.length);
    run(put_scalars_kernel<Rule>, blocks.count, rule, bytes_of(message),
        Measured<Rule> ? nullptr : moments_of(context(), values, blocks));
    run(put_codes_kernel<Rule>, divide_up(chunk.size, kCodesPerThread), rule, bytes_of(message),
        floats_of(values), chunk.size, chunk.own, chunk.first);
  }

  void decode(const Chunk& chunk, const Tensor& message, float sign, const Tensor& sum) override {
    run(add_codes_kernel<Rule>, chunk.size, Rule(options(), chunk), floats_of(sum),
        bytes_of(message), sign);
  }
};

}  // namespace gradrig::gpu
