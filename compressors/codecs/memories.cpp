#include "compressors/codecs/memories.hpp"

#include <algorithm>
#include <cmath>

namespace gradrig {
namespace {

Tensor stored(const BucketContext& context, const std::string& name, std::int64_t size) {
  return context.state.find_or_zeros(name, DType::float32, size);
}

/// Calls `visit(part, state)` with each parameter's part of the tensor's values.
template <typename Visit>
void for_each_stored(const BucketContext& context, const CompressedTensor& tensor,
                     std::string (*name)(const Slot&), Visit visit) {
  for (const Slot& slot : tensor.slots) {
    visit(tensor.values.slice(slot.offset - tensor.place.offset, slot.size),
          stored(context, name(slot), slot.size));
  }
}

void add_residuals(const BucketContext& context, const CompressedTensor& tensor,
                   const Tensor& gradient) {
  for (const Slot& slot : tensor.slots) {
    const std::int64_t offset = slot.offset - tensor.place.offset;
    context.arithmetic.blend(tensor.values.slice(offset, slot.size), 1,
                             gradient.slice(offset, slot.size), 1,
                             stored(context, residual_name(slot), slot.size));
  }
}

void store(const BucketContext& context, const CompressedTensor& tensor,
           std::string (*name)(const Slot&)) {
  for_each_stored(context, tensor, name, [&](const Tensor& part, const Tensor& state) {
    context.device.copy(state, part);
  });
}

/// Computes the tensor's new momentum, and replaces `gradient` with the resulting step.
void correct_momentum(const BucketContext& context, const CompressedTensor& tensor,
                      const Tensor& gradient) {
  const auto m = static_cast<float>(context.parts.options.number("momentum"));
  const Tensor old = stored(context, momentum_name(tensor.place), gradient.size());
  const Tensor& u = tensor.momentum;
  if (context.parts.options.flag("nesterov")) {
    context.arithmetic.blend(u, 1, old, 1, gradient);
    context.arithmetic.blend(u, m, u, 0, u);
    context.arithmetic.blend(gradient, 1, u, 1, gradient);
  } else {
    context.arithmetic.blend(u, m, old, 1, gradient);
    context.device.copy(gradient, u);
  }
}

void compensate_momentum(const BucketContext& context, CompressedTensor& tensor) {
  tensor.momentum = context.bucket.scratch("momentum", DType::float32, context.bucket.layout.size)
                        .slice(tensor.place.offset, tensor.place.size);
  if (const float limit = context.parts.clip_limit(tensor.chunk.ranks); std::isfinite(limit)) {
    context.arithmetic.clip(tensor.values, limit, tensor.chunk.own_scale);
    context.bucket.evidence[scale_name(tensor)] = tensor.chunk.own_scale;
  }
  if (!tensor.format.dense) {
    correct_momentum(context, tensor, tensor.values);
    add_residuals(context, tensor, tensor.values);
  }
}

void update_momentum(const BucketContext& context, const CompressedTensor& tensor) {
  if (!tensor.format.dense) {
    const Tensor& list = tensor.sent.front().message;
    context.arithmetic.zero_listed(tensor.values, list);
    store(context, tensor, residual_name);
    if (context.parts.options.flag("masking")) {
      context.arithmetic.zero_listed(tensor.momentum, list);
    }
  }
  context.device.copy(context.state.at(momentum_name(tensor.place)), tensor.momentum);
}

void update_residual(const BucketContext& context, const CompressedTensor& tensor) {
  const auto keep_unsent = [&](const Encoded& encoded) {
    context.codec.decode(encoded.chunk, encoded.message, -1, encoded.values);
  };
  if (tensor.format.dense) {
    context.device.zero(tensor.values);
  } else {
    std::ranges::for_each(tensor.sent, keep_unsent);
  }
  store(context, tensor, residual_name);
  if (tensor.relayed) {
    keep_unsent(*tensor.relayed);
    context.device.copy(tensor.owned_residual, tensor.relayed->values);
  }
}

}  // namespace

void rescale(const BucketContext& context) {
  const auto factor = static_cast<float>(context.bucket.loss_scale_change);
  for (const Slot& slot : context.bucket.layout.slots) {
    for (const std::string& name : {residual_name(slot), momentum_name(slot), owned_name(slot)}) {
      if (context.state.contains(name)) {
        const Tensor values = context.state.at(name);
        context.arithmetic.blend(values, factor, values, 0, values);
      }
    }
  }
}

void compensate(const BucketContext& context, CompressedTensor& tensor, const Tensor& gradient) {
  const Composition& parts = context.parts;
  if (parts.memory == CodecSpec::Memory::momentum) {
    compensate_momentum(context, tensor);
  } else if (parts.memory == CodecSpec::Memory::average) {
    const auto beta = static_cast<float>(parts.options.number("beta"));
    for_each_stored(context, tensor, momentum_name, [&](const Tensor& part, const Tensor& average) {
      context.arithmetic.blend(part, beta, average, 1 - beta, part);
    });
  } else if (parts.memory == CodecSpec::Memory::residual) {
    add_residuals(context, tensor, gradient);
    const std::int64_t owned =
        parts.exchange == CodecSpec::Exchange::all_to_all && !tensor.format.dense
            ? segment_of(tensor, tensor.chunk, context.group.rank()).size
            : 0;
    if (owned > 0) {
      tensor.owned_residual = stored(context, owned_name(tensor.place), owned);
    }
  }
}

void compensate_after_mean(const BucketContext& context, CompressedTensor& tensor) {
  if (context.parts.memory == CodecSpec::Memory::momentum) {
    correct_momentum(context, tensor, tensor.result);
  }
}

void update(const BucketContext& context, const CompressedTensor& tensor) {
  if (context.parts.memory == CodecSpec::Memory::momentum) {
    update_momentum(context, tensor);
  } else if (context.parts.memory == CodecSpec::Memory::average) {
    store(context, tensor, momentum_name);
  } else if (context.parts.memory == CodecSpec::Memory::residual) {
    update_residual(context, tensor);
  }
}

}  // namespace gradrig
