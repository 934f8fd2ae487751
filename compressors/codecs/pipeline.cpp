#include "compressors/codecs/pipeline.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <gradrig/wire.hpp>
#include <utility>

#include "compressors/codecs/memories.hpp"
#include "sim/base/text.hpp"

namespace gradrig {
namespace {

/// One float32 for each of the bucket's slots. A unit has that of its first.
Tensor per_slot(const Transfer& transfer, const std::string& name) {
  return transfer.bucket.scratch(name, DType::float32, std::ssize(transfer.bucket.layout.slots));
}

Tensor entry_of(const Parcel& parcel, const Tensor& all) {
  return all.slice(static_cast<std::int64_t>(parcel.first_slot), 1);
}

Tensor part_of(const Parcel& parcel, const Tensor& all) {
  return all.slice(parcel.place.offset, parcel.place.size);
}

/// The parcels, dense ones first, with what each has to send.
std::vector<Parcel> open_parcels(const Transfer& transfer, const Tensor& results) {
  Bucket& bucket = transfer.bucket;
  const Tensor values = bucket.scratch("values", DType::float32, bucket.layout.size);
  const Tensor scales = per_slot(transfer, "scales");
  // Adding a residual can do the copying too.
  const bool in_place =
      transfer.parts.memory == Design::Memory::residual && bucket.buffer.dtype() == DType::float32;
  if (!in_place) {
    transfer.arithmetic.convert(values, bucket.buffer);
  }

  std::vector<Parcel> parcels;
  for (CodedUnit& unit :
       transfer.parts.units(bucket.layout, bucket.buffer.dtype(), transfer.iteration,
                            transfer.group.rank(), transfer.group.size())) {
    Parcel& parcel = parcels.emplace_back(Parcel{std::move(unit)});
    parcel.values = part_of(parcel, values);
    parcel.result = part_of(parcel, results);
    parcel.piece.scale = parcel.piece.own_scale = entry_of(parcel, scales);
    recall(transfer, parcel, in_place ? part_of(parcel, bucket.buffer) : parcel.values);
    if (transfer.parts.memory == Design::Memory::residual && parcel.piece.step == 0 &&
        !parcel.format.feedback_warning.empty()) {
      bucket.log.push_back(fmt::format("warning for {}: {}", quote(parcel.place.name),
                                       parcel.format.feedback_warning));
    }
  }
  transfer.device.zero(results);
  std::ranges::stable_partition(parcels, [](const Parcel& parcel) { return parcel.format.dense; });
  return parcels;
}

/// Moves the parcels whose flag is raised out of the transfer, and waits for the device to do so.
void drop_flagged(Transfer& transfer, const Tensor& flags) {
  const std::vector<double> raised = transfer.device.download(flags).values();
  const auto dropped = std::ranges::stable_partition(
      transfer.parcels, [&](const Parcel& parcel) { return raised[parcel.first_slot] == 0; });
  transfer.parcels = transfer.parcels.first(transfer.parcels.size() - dropped.size());
}

Task measure_scales(const Transfer& transfer) {
  std::vector<Parcel*> sharing;
  for (Parcel& parcel : transfer.parcels) {
    if (parcel.format.measured) {
      transfer.codec.measure(parcel.piece, parcel.values);
      transfer.bucket.evidence[scale_name(parcel)] = parcel.piece.own_scale;
    }
    if (parcel.format.shares_scale) {
      sharing.push_back(&parcel);
    }
  }
  if (sharing.empty()) {
    co_return;
  }
  const Tensor largest = transfer.bucket.scratch("largest", DType::float32, std::ssize(sharing));
  for (std::int64_t i = 0; Parcel * parcel : sharing) {
    parcel->piece.scale = largest.slice(i++, 1);
    parcel->sent_bytes += kScalarBytes;
    transfer.device.copy(parcel->piece.scale, parcel->piece.own_scale);
  }
  co_await blocking(transfer.group.all_reduce(largest, Reduction::max));
}

void count_parcels(const Transfer& transfer, std::span<const Parcel> sent) {
  Statistics totals{0, 0, transfer.padding};
  for (const Parcel& parcel : sent) {
    totals.numel_before += parcel.piece.size;
    transfer.bucket.usage.push_back(
        {parcel.first_slot, parcel.slots.size(), parcel.sent_elements, parcel.sent_bytes});
    totals.numel_after += parcel.sent_elements;
    totals.payload_bytes += parcel.sent_bytes;
  }
  totals.add_to(transfer.state);
}

}  // namespace

Pipeline::Pipeline(const HookSetup& setup, const Design& design, std::unique_ptr<Codec> codec,
                   std::unique_ptr<Arithmetic> arithmetic, Exchange exchange)
    : setup_(setup),
      parts_(design, setup.options),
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
    Transfer transfer{parts_,       *codec_, *arithmetic_, setup_.device,
                      setup_.state, bucket,  group,        iteration};
    co_await compress(transfer);
  }
}

Task Pipeline::compress(Transfer& transfer) {
  Bucket& bucket = transfer.bucket;
  const bool widened = bucket.buffer.dtype() != DType::float32;
  const Tensor results =
      widened ? bucket.scratch("results", DType::float32, bucket.layout.size) : bucket.buffer;
  std::vector<Parcel> all = open_parcels(transfer, results);
  transfer.parcels = all;

  // A unit that overflowed on any rank is skipped by all.
  const Tensor flags = per_slot(transfer, "flags");
  transfer.device.zero(flags);
  for (const Parcel& parcel : all) {
    arithmetic_->flag_overflow(entry_of(parcel, flags), parcel.values);
  }
  co_await blocking(transfer.group.share_flags(flags));
  drop_flagged(transfer, flags);

  const std::span healthy = transfer.parcels;
  const auto dense = static_cast<std::size_t>(
      std::ranges::count_if(healthy, [](const Parcel& parcel) { return parcel.format.dense; }));
  if (transfer.parcels = healthy.first(dense); dense > 0) {
    co_await all_reduce_dense(transfer);
    for (Parcel& parcel : transfer.parcels) {
      recall_after_mean(transfer, parcel);
    }
  }
  if (transfer.parcels = healthy.subspan(dense); dense < healthy.size()) {
    co_await measure_scales(transfer);
    co_await exchange_(transfer);
  }
  transfer.parcels = healthy;

  // So is one whose scale or sum overflowed, which every rank sees for itself. A result that is
  // only too large for the bucket's dtype does count, or a large residual could never drain.
  for (const Parcel& parcel : healthy) {
    arithmetic_->flag_overflow(entry_of(parcel, flags), parcel.result);
  }
  if (widened) {
    arithmetic_->convert(bucket.buffer, results);
  }
  drop_flagged(transfer, flags);
  for (const Parcel& parcel : transfer.parcels) {
    remember(transfer, parcel);
  }
  for (const Parcel& parcel : std::span(all).subspan(transfer.parcels.size())) {
    arithmetic_->fill_nan_if_flagged(entry_of(parcel, flags), part_of(parcel, bucket.buffer));
    bucket.log.push_back(fmt::format("{} overflowed, and is skipped", quote(parcel.place.name)));
  }
  count_parcels(transfer, healthy);
}

}  // namespace gradrig
