#include "gpu/allreduce.hpp"

#include "gpu/kernels/elementwise.hpp"

namespace gradrig::gpu {
namespace {

class Cast final : public Hook {
 public:
  Cast(StreamContext& context, DType dtype, std::unique_ptr<Hook> inner)
      : context_(context), dtype_(dtype), inner_(std::move(inner)) {}

  Task reduce(Bucket& bucket, Group& group) override {
    const Tensor original = bucket.buffer;
    bucket.buffer = bucket.scratch("cast", dtype_, original.size());
    convert(bucket.buffer, original, context_.stream());
    co_await inner_->reduce(bucket, group);
    convert(original, bucket.buffer, context_.stream());
    bucket.buffer = original;
  }

 private:
  StreamContext& context_;
  DType dtype_;
  std::unique_ptr<Hook> inner_;
};

}  // namespace

Task average(StreamContext& context, Tensor values, Group& group) {
  divide(values, values, group.size(), context.stream());
  co_await group.all_reduce(values);
}

Task AllReduce::reduce(Bucket& bucket, Group& group) {
  bucket.count_whole(state_);
  co_await average(context_, bucket.buffer, group);
}

std::unique_ptr<Hook> cast(const HookSetup& setup, DType dtype, std::unique_ptr<Hook> inner) {
  return std::make_unique<Cast>(StreamContext::of(setup.device), dtype, std::move(inner));
}

}  // namespace gradrig::gpu
