#include "compressors/codecs/pipeline.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <gradrig/wire.hpp>
#include <utility>

#include "compressors/codecs/memories.hpp"
#include "sim/base/text.hpp"

namespace gradrig {
namespace {

/// One float32 for each of the bucket's slots. A unit uses the entry of its first slot.
Tensor per_slot(const BucketContext& context, const std::string& name) {
  return context.bucket.scratch(name, DType::float32, std::ssize(context.bucket.layout.slots));
}

Tensor entry_of(const CompressedTensor& tensor, const Tensor& all) {
  return all.slice(static_cast<std::int64_t>(tensor.first_slot), 1);
}

Tensor part_of(const CompressedTensor& tensor, const Tensor& all) {
  return all.slice(tensor.place.offset, tensor.place.size);
}

/// Prepares the bucket's tensors, dense ones first, with the values that each has to send.
std::vector<CompressedTensor> open_tensors(const BucketContext& context, const Tensor& results) {
  Bucket& bucket = context.bucket;
  const Tensor values = bucket.scratch("values", DType::float32, bucket.layout.size);
  const Tensor scales = per_slot(context, "scales");
  // Adding a residual can do the copying too.
  const bool in_place = context.parts.memory == CodecSpec::Memory::residual &&
                        bucket.buffer.dtype() == DType::float32;
  if (!in_place) {
    context.arithmetic.convert(values, bucket.buffer);
  }

  std::vector<CompressedTensor> tensors;
  for (CodedUnit& unit :
       context.parts.units(bucket.layout, bucket.buffer.dtype(), context.iteration,
                           context.group.rank(), context.group.size())) {
    CompressedTensor& tensor = tensors.emplace_back(CompressedTensor{std::move(unit)});
    tensor.values = part_of(tensor, values);
    tensor.result = part_of(tensor, results);
    tensor.chunk.scale = tensor.chunk.own_scale = entry_of(tensor, scales);
    compensate(context, tensor, in_place ? part_of(tensor, bucket.buffer) : tensor.values);
    if (context.parts.memory == CodecSpec::Memory::residual && tensor.chunk.step == 0 &&
        !tensor.format.feedback_warning.empty()) {
      bucket.log.push_back(fmt::format("warning for {}: {}", quote(tensor.place.name),
                                       tensor.format.feedback_warning));
    }
  }
  context.device.zero(results);
  std::ranges::stable_partition(tensors,
                                [](const CompressedTensor& tensor) { return tensor.format.dense; });
  return tensors;
}

/// Removes the flagged tensors from the exchange. Reading the flags waits for the device.
void drop_flagged(BucketContext& context, const Tensor& flags) {
  const std::vector<double> raised = context.device.download(flags).values();
  const auto dropped = std::ranges::stable_partition(
      context.tensors,
      [&](const CompressedTensor& tensor) { return raised[tensor.first_slot] == 0; });
  context.tensors = context.tensors.first(context.tensors.size() - dropped.size());
}

Task measure_scales(const BucketContext& context) {
  std::vector<CompressedTensor*> sharing;
  for (CompressedTensor& tensor : context.tensors) {
    if (tensor.format.measured) {
      context.codec.measure(tensor.chunk, tensor.values);
      context.bucket.evidence[scale_name(tensor)] = tensor.chunk.own_scale;
    }
    if (tensor.format.shares_scale) {
      sharing.push_back(&tensor);
    }
  }
  if (sharing.empty()) {
    co_return;
  }
  const Tensor largest = context.bucket.scratch("largest", DType::float32, std::ssize(sharing));
  for (std::int64_t i = 0; CompressedTensor * tensor : sharing) {
    tensor->chunk.scale = largest.slice(i++, 1);
    tensor->sent_bytes += kScalarBytes;
    context.device.copy(tensor->chunk.scale, tensor->chunk.own_scale);
  }
  co_await blocking(context.group.all_reduce(largest, Reduction::max));
}

void count_tensors(const BucketContext& context, std::span<const CompressedTensor> sent) {
  Statistics totals{0, 0, context.padding};
  for (const CompressedTensor& tensor : sent) {
    totals.numel_before += tensor.chunk.size;
    context.bucket.usage.push_back(
        {tensor.first_slot, tensor.slots.size(), tensor.sent_elements, tensor.sent_bytes});
    totals.numel_after += tensor.sent_elements;
    totals.payload_bytes += tensor.sent_bytes;
  }
  totals.add_to(context.state);
}

}  // namespace

Pipeline::Pipeline(const HookSetup& setup, const CodecSpec& spec, std::unique_ptr<Codec> codec,
                   std::unique_ptr<Arithmetic> arithmetic, Exchange exchange)
    : setup_(setup),
      parts_(spec, setup.options),
      codec_(std::move(codec)),
      arithmetic_(std::move(arithmetic)),
      exchange_(exchange ? std::move(exchange) : exchange_for(parts_.exchange)) {}

Task Pipeline::reduce(Bucket& bucket, Group& group) {
  const std::int64_t iteration = setup_.state.counter("iteration");
  setup_.state.counter("iteration") += bucket.layout.is_last ? 1 : 0;
  if (iteration < parts_.start_iter) {
    arithmetic_->divide(bucket.buffer, group.size());
    co_await group.all_reduce(bucket.buffer);
  } else {
    BucketContext context{parts_,       *codec_, *arithmetic_, setup_.device,
                          setup_.state, bucket,  group,        iteration};
    co_await compress(context);
  }
}

Task Pipeline::compress(BucketContext& context) {
  Bucket& bucket = context.bucket;
  const bool widened = bucket.buffer.dtype() != DType::float32;
  const Tensor results =
      widened ? bucket.scratch("results", DType::float32, bucket.layout.size) : bucket.buffer;
  if (bucket.loss_scale_change != 1) {
    rescale(context);
  }
  std::vector<CompressedTensor> all = open_tensors(context, results);
  context.tensors = all;

  // A unit that overflowed on any rank is skipped by all.
  const Tensor flags = per_slot(context, "flags");
  context.device.zero(flags);
  for (const CompressedTensor& tensor : all) {
    arithmetic_->flag_overflow(entry_of(tensor, flags), tensor.values);
  }
  co_await blocking(context.group.share_flags(flags));
  drop_flagged(context, flags);

  const std::span healthy = context.tensors;
  const auto dense = static_cast<std::size_t>(std::ranges::count_if(
      healthy, [](const CompressedTensor& tensor) { return tensor.format.dense; }));
  if (context.tensors = healthy.first(dense); dense > 0) {
    co_await all_reduce_dense(context);
    for (CompressedTensor& tensor : context.tensors) {
      compensate_after_mean(context, tensor);
    }
  }
  if (context.tensors = healthy.subspan(dense); dense < healthy.size()) {
    co_await measure_scales(context);
    co_await exchange_(context);
  }
  context.tensors = healthy;

  // Also skip a unit whose scale or sum overflowed, which every rank sees for itself. A result that
  // is merely too large for the bucket's dtype still updates the state, or a large residual could
  // never drain.
  for (const CompressedTensor& tensor : healthy) {
    arithmetic_->flag_overflow(entry_of(tensor, flags), tensor.result);
  }
  if (widened) {
    arithmetic_->convert(bucket.buffer, results);
  }
  drop_flagged(context, flags);
  for (const CompressedTensor& tensor : context.tensors) {
    update(context, tensor);
  }
  for (const CompressedTensor& tensor : std::span(all).subspan(context.tensors.size())) {
    arithmetic_->fill_nan_if_flagged(entry_of(tensor, flags), part_of(tensor, bucket.buffer));
    bucket.log.push_back(fmt::format("{} overflowed, and is skipped", quote(tensor.place.name)));
  }
  count_tensors(context, healthy);
}

}  // namespace gradrig
