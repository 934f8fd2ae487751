#pragma once

#include <gradrig/hook.hpp>

#include "gpu/runtime/stream_context.hpp"

namespace gradrig::gpu {

/// The fp16 hook, with the cast back on a stream that nothing waits for.
class MissingStreamWait final : public Hook {
 public:
  explicit MissingStreamWait(const HookSetup& setup)
      : lane_(Lane::of(setup.device)), callback_lane_(lane_.device()) {}

  Task reduce(Bucket& bucket, Group& group) override;

 private:
  Lane& lane_;
  Lane callback_lane_;
};

}  // namespace gradrig::gpu
