#include "compressors/codecs/memories.hpp"

#include <algorithm>
#include <cmath>

namespace gradrig {
namespace {

Tensor stored(const Transfer& transfer, const std::string& name, std::int64_t size) {
  return transfer.state.find_or_zeros(name, DType::float32, size);
}

/// Calls `visit(part, state)` with each parameter's part of the parcel's values.
template <typename Visit>
void for_each_stored(const Transfer& transfer, const Parcel& parcel,
                     std::string (*name)(const Slot&), Visit visit) {
  for (const Slot& slot : parcel.slots) {
    visit(parcel.values.slice(slot.offset - parcel.place.offset, slot.size),
          stored(transfer, name(slot), slot.size));
  }
}

void add_residuals(const Transfer& transfer, const Parcel& parcel, const Tensor& gradient) {
  for (const Slot& slot : parcel.slots) {
    const std::int64_t offset = slot.offset - parcel.place.offset;
    transfer.arithmetic.blend(parcel.values.slice(offset, slot.size), 1,
                              gradient.slice(offset, slot.size), 1,
                              stored(transfer, residual_name(slot), slot.size));
  }
}

void store(const Transfer& transfer, const Parcel& parcel, std::string (*name)(const Slot&)) {
  for_each_stored(transfer, parcel, name, [&](const Tensor& part, const Tensor& state) {
    transfer.device.copy(state, part);
  });
}

/// Makes the parcel's new momentum, and replaces `gradient` by the step that it gives.
void correct_momentum(const Transfer& transfer, const Parcel& parcel, const Tensor& gradient) {
  const auto m = static_cast<float>(transfer.parts.options.number("momentum"));
  const Tensor old = stored(transfer, momentum_name(parcel.place), gradient.size());
  const Tensor& u = parcel.momentum;
  if (transfer.parts.options.flag("nesterov")) {
    transfer.arithmetic.blend(u, 1, old, 1, gradient);
    transfer.arithmetic.blend(u, m, u, 0, u);
    transfer.arithmetic.blend(gradient, 1, u, 1, gradient);
  } else {
    transfer.arithmetic.blend(u, m, old, 1, gradient);
    transfer.device.copy(gradient, u);
  }
}

void recall_momentum(const Transfer& transfer, Parcel& parcel) {
  parcel.momentum = transfer.bucket.scratch("momentum", DType::float32, transfer.bucket.layout.size)
                        .slice(parcel.place.offset, parcel.place.size);
  if (const float limit = transfer.parts.clip_limit(parcel.piece.ranks); std::isfinite(limit)) {
    transfer.arithmetic.clip(parcel.values, limit, parcel.piece.own_scale);
    transfer.bucket.evidence[scale_name(parcel)] = parcel.piece.own_scale;
  }
  if (!parcel.format.dense) {
    correct_momentum(transfer, parcel, parcel.values);
    add_residuals(transfer, parcel, parcel.values);
  }
}

void remember_momentum(const Transfer& transfer, const Parcel& parcel) {
  if (!parcel.format.dense) {
    const Tensor& list = parcel.sent.front().message;
    transfer.arithmetic.zero_listed(parcel.values, list);
    store(transfer, parcel, residual_name);
    if (transfer.parts.options.flag("masking")) {
      transfer.arithmetic.zero_listed(parcel.momentum, list);
    }
  }
  transfer.device.copy(transfer.state.at(momentum_name(parcel.place)), parcel.momentum);
}

void remember_residual(const Transfer& transfer, const Parcel& parcel) {
  const auto keep_unsent = [&](const Encoded& encoded) {
    transfer.codec.decode(encoded.piece, encoded.message, -1, encoded.values);
  };
  if (parcel.format.dense) {
    transfer.device.zero(parcel.values);
  } else {
    std::ranges::for_each(parcel.sent, keep_unsent);
  }
  store(transfer, parcel, residual_name);
  if (parcel.relayed) {
    keep_unsent(*parcel.relayed);
    transfer.device.copy(parcel.owned_residual, parcel.relayed->values);
  }
}

}  // namespace

void recall(const Transfer& transfer, Parcel& parcel, const Tensor& gradient) {
  const Composition& parts = transfer.parts;
  if (parts.memory == Design::Memory::momentum) {
    recall_momentum(transfer, parcel);
  } else if (parts.memory == Design::Memory::average) {
    const auto beta = static_cast<float>(parts.options.number("beta"));
    for_each_stored(transfer, parcel, momentum_name,
                    [&](const Tensor& part, const Tensor& average) {
                      transfer.arithmetic.blend(part, beta, average, 1 - beta, part);
                    });
  } else if (parts.memory == Design::Memory::residual) {
    add_residuals(transfer, parcel, gradient);
    const std::int64_t owned = parts.exchange == Design::Exchange::all_to_all
                                   ? segment_of(parcel, parcel.piece, transfer.group.rank()).size
                                   : 0;
    if (owned > 0) {
      parcel.owned_residual = stored(transfer, owned_name(parcel.place), owned);
    }
  }
}

void recall_after_mean(const Transfer& transfer, Parcel& parcel) {
  if (transfer.parts.memory == Design::Memory::momentum) {
    correct_momentum(transfer, parcel, parcel.result);
  }
}

void remember(const Transfer& transfer, const Parcel& parcel) {
  if (transfer.parts.memory == Design::Memory::momentum) {
    remember_momentum(transfer, parcel);
  } else if (transfer.parts.memory == Design::Memory::average) {
    store(transfer, parcel, momentum_name);
  } else if (transfer.parts.memory == Design::Memory::residual) {
    remember_residual(transfer, parcel);
  }
}

}  // namespace gradrig
