#pragma once

#include <gradrig/hook.hpp>

#include "gpu/runtime/stream_context.hpp"

namespace gradrig::gpu {

/// The fp16 hook, with the cast back on a stream that nothing waits for.
class MissingStreamWait final : public Hook {
 public:
  explicit MissingStreamWait(const HookSetup& setup)
      : context_(StreamContext::of(setup.device)), callback_context_(context_.device()) {}

  Task reduce(Bucket& bucket, Group& group) override;

 private:
  StreamContext& context_;
  StreamContext callback_context_;
};

}  // namespace gradrig::gpu
