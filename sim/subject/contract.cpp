#include <gradrig/contract.hpp>
#include <utility>

#include "sim/step/comparison.hpp"
#include "sim/subject/hook_spec.hpp"

namespace gradrig {

Guarantees allreduce_guarantees(const BucketInfo& info) {
  return {.wire = info.dtype,
          .lossless = std::vector(info.bucket.slots.size(), true),
          // The shares may each round up, and so may a cast before them.
          .headroom = 1 + (2 * (info.ranks + 1) * traits(info.dtype).roundoff),
          .payload_bytes = info.bucket.size * traits(info.dtype).bytes,
          .idle_reason = "every value is sent at its full width",
          .compare = compare_means};
}

Guarantees guarantees_behind_cast(const Contract& contract, BucketInfo info, DType dtype) {
  const DType outer = std::exchange(info.dtype, dtype);
  Guarantees guarantees = contract(info);
  guarantees.overflows_unseen |= traits(outer).largest < traits(dtype).largest;
  if (outer != dtype) {
    guarantees.casts.insert(guarantees.casts.begin(), dtype);
  }
  if (traits(dtype).bytes < traits(outer).bytes) {
    guarantees.idle_reason.clear();
  }
  return guarantees;
}

}  // namespace gradrig
