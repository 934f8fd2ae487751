#pragma once

#include <map>

#include "gpu/runtime/stream_context.hpp"
#include "gpu/powersgd/unit_table.hpp"
#include "compressors/powersgd/state.hpp"

namespace gradrig::gpu {

/// PowerSGD in kernels and cuBLAS. It only queues work: no value comes back to the host.
class PowerSgd final : public Hook {
 public:
  PowerSgd(const HookSetup& setup, Grouping grouping)
      : keeper_(setup, grouping), lane_(Lane::of(setup.device)) {}

  Task reduce(Bucket& bucket, Group& group) override;

 private:
  Task compress(const PowerSgdRound& round, Bucket& bucket, Group& group);

  PowerSgdKeeper keeper_;
  Lane& lane_;
  std::map<int, UnitTable> tables_;  ///< By bucket.
};

}  // namespace gradrig::gpu
