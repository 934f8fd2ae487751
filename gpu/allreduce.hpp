#pragma once

#include <gradrig/hook.hpp>

#include "gpu/runtime/stream_context.hpp"

namespace gradrig::gpu {

/// Divides before it sums, so that the sum cannot overflow a narrow dtype.
Task average(StreamContext& context, Tensor values, Group& group);

class AllReduce final : public Hook {
 public:
  explicit AllReduce(const HookSetup& setup)
      : context_(StreamContext::of(setup.device)), state_(setup.state) {}
  Task reduce(Bucket& bucket, Group& group) override;

 private:
  StreamContext& context_;
  State& state_;
};

/// Runs another hook wholly in `dtype`.
std::unique_ptr<Hook> cast(const HookSetup& setup, DType dtype, std::unique_ptr<Hook> inner);

}  // namespace gradrig::gpu
