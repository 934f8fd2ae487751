#include "gpu/bugs/missing_wait.hpp"

#include "gpu/allreduce.hpp"
#include "gpu/kernels/elementwise.hpp"

namespace gradrig::gpu {

Task MissingStreamWait::reduce(Bucket& bucket, Group& group) {
  const Tensor halves = bucket.scratch("cast", DType::float16, bucket.buffer.size());
  convert(halves, bucket.buffer, context_.stream());
  co_await average(context_, halves, group);
  callback_context_.wait_for(context_);
  convert(bucket.buffer, halves, callback_context_.stream());
  // The fault: lane_.wait_for(callback_lane_) belongs here.
}

}  // namespace gradrig::gpu
