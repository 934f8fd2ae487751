#pragma once

#include <gradrig/hook.hpp>

#include "gpu/runtime/stream_context.hpp"

namespace gradrig::gpu {

/// Divides before it sums, so that the sum cannot overflow a narrow dtype.
Task average(Lane& lane, Tensor values, Group& group);

class AllReduce final : public Hook {
 public:
  explicit AllReduce(const HookSetup& setup) : lane_(Lane::of(setup.device)), state_(setup.state) {}
  Task reduce(Bucket& bucket, Group& group) override;

 private:
  Lane& lane_;
  State& state_;
};

/// Runs another hook wholly in `dtype`.
std::unique_ptr<Hook> cast(const HookSetup& setup, DType dtype, std::unique_ptr<Hook> inner);

}  // namespace gradrig::gpu
