#pragma once

#include <map>

#include "compressors/powersgd/state.hpp"
#include "gpu/powersgd/unit_table.hpp"
#include "gpu/runtime/stream_context.hpp"

namespace gradrig::gpu {

/// PowerSGD in kernels and cuBLAS. It only queues work: no value comes back to the host.
class PowerSgd final : public Hook {
 public:
  PowerSgd(const HookSetup& setup, Grouping grouping)
      : state_(setup, grouping), context_(StreamContext::of(setup.device)) {}

  Task reduce(Bucket& bucket, Group& group) override;

 private:
  Task compress(const PowerSgdRound& round, Bucket& bucket, Group& group);

  PowerSgdState state_;
  StreamContext& context_;
  std::map<int, UnitTable> tables_;  ///< By bucket.
};

}  // namespace gradrig::gpu
