#include <gradrig/contract.hpp>
#include <utility>

#include "sim/step/comparison.hpp"
#include "sim/subject/hook_spec.hpp"

namespace gradrig {

Promise allreduce_promise(const Situation& situation) {
  return {.wire = situation.dtype,
          .lossless = std::vector(situation.bucket.slots.size(), true),
          // The shares may each round up, and so may a cast before them.
          .headroom = 1 + (2 * (situation.ranks + 1) * traits(situation.dtype).roundoff),
          .payload_bytes = situation.bucket.size * traits(situation.dtype).bytes,
          .idle_reason = "every value is sent at its full width",
          .compare = compare_means};
}

Promise promise_behind_cast(const Contract& contract, Situation situation, DType dtype) {
  const DType outer = std::exchange(situation.dtype, dtype);
  Promise promise = contract(situation);
  promise.overflows_unseen |= traits(outer).largest < traits(dtype).largest;
  if (outer != dtype) {
    promise.casts.insert(promise.casts.begin(), dtype);
  }
  if (traits(dtype).bytes < traits(outer).bytes) {
    promise.idle_reason.clear();
  }
  return promise;
}

}  // namespace gradrig
