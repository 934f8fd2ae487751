#pragma once

#include <vector>

#include "compressors/powersgd/state.hpp"
#include "gpu/kernels/units.hpp"
#include "gpu/runtime/stream_context.hpp"

namespace gradrig::gpu {

/// A bucket's plan as the kernels read it. It is uploaded only when it changes.
class UnitTable {
 public:
  /// Consecutive matrices of one shape. They lie end to end in every buffer, as cuBLAS's batches
  /// do.
  struct Batch {
    DeviceUnit first;
    std::int64_t count;
  };

  void update(const PowerSgdRound& round, StreamContext& context);

  DeviceUnits units;
  std::vector<Batch> batches;
  /// In the buffer of what the rank owes, the units that are sent whole start here.
  std::int64_t wholes_offset = 0;

 private:
  std::vector<DeviceUnit> on_host_;
  Tensor on_device_;
};

}  // namespace gradrig::gpu
