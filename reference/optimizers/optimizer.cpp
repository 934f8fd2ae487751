#include "reference/optimizers/optimizer.hpp"

#include <gradrig/eigen.hpp>
#include <gradrig/wire.hpp>
#include <utility>

#include "reference/formulas/codecs.hpp"

namespace gradrig::reference {
namespace {

Floats downloaded(Device& device, const Tensor& values) {
  return floats_of(device.download(values).copy_as(DType::float32));
}

}  // namespace

Update::Update(const HookSetup& setup, Bucket& bucket, Group& group)
    : slot(bucket.layout.slots.front()),
      ranks(group.size()),
      step(setup.state.counter("step")),
      gradient(downloaded(setup.device, bucket.buffer)),
      overflowed(!(gradient.abs() <= static_cast<float>(kLargestGradient)).all()),
      setup_(setup),
      bucket_(bucket),
      group_(group),
      learning_rate_(static_cast<float>(setup.options.number("lr"))),
      result_(Floats::Zero(slot.size)) {
  state("weights");
}

Floats& Update::state(const std::string& kind) {
  const auto [entry, is_new] = state_.try_emplace(kind);
  if (is_new) {
    entry->second =
        downloaded(setup_.device,
                   setup_.state.find_or_zeros(kind + "/" + slot.name, DType::float32, slot.size));
  }
  return entry->second;
}

void Update::descend(const Floats& direction) {
  state("weights") -= learning_rate_ * direction;
  result_ += direction;
}

void Update::move_to(const Floats& weights) {
  result_ += (state("weights") - weights) / learning_rate_;
  state("weights") = weights;
}

void Update::show(const std::string& name, const Floats& values) const {
  bucket_.evidence[name] = tensor_of(values);
}

Task Update::share_overflow() {
  const Tensor flag = setup_.device.upload(tensor_of(Floats::Constant(1, overflowed ? 1 : 0)));
  co_await blocking(group_.share_flags(flag));
  overflowed = setup_.device.download(flag).peak() > 0;
}

Task Update::average(Floats& values) {
  const Tensor sum = setup_.device.upload(tensor_of(values));
  count(values.size(), kScalarBytes * values.size());
  co_await blocking(group_.all_reduce(sum));
  values = downloaded(setup_.device, sum) / static_cast<float>(ranks);
}

Task Update::gather(Tensor& message, std::int64_t elements) {
  const Tensor own = setup_.device.upload(message);
  const Tensor all = setup_.device.allocate(DType::uint8, own.size() * ranks);
  bucket_.evidence["message"] = own;
  count(elements, own.size());
  co_await blocking(group_.all_gather(all, own));
  message = setup_.device.download(all);
}

Task Update::reduce_with(Hook& hook, Floats& values) {
  const Tensor gradients =
      std::exchange(bucket_.buffer, bucket_.scratch("update", DType::float32, slot.size));
  setup_.device.copy(bucket_.buffer, tensor_of(values));
  co_await hook.reduce(bucket_, group_);
  values = downloaded(setup_.device, std::exchange(bucket_.buffer, gradients));
}

void Update::count(std::int64_t elements, std::int64_t bytes) {
  bucket_.usage.push_back({.elements = elements, .bytes = bytes});
  Statistics{slot.size, elements, bytes}.add_to(setup_.state);
}

void Update::finish() {
  if (bucket_.usage.empty()) {
    count(0, 0);
  }
  for (const auto& [kind, values] : state_) {
    setup_.device.copy(setup_.state.at(kind + "/" + slot.name), tensor_of(values));
  }
  // The result only reports the step, so clamp it to avoid the look of an overflow.
  const DType dtype = bucket_.buffer.dtype();
  const auto largest = static_cast<float>(traits(dtype).largest);
  const Floats shown =
      overflowed ? Floats::Constant(slot.size, NAN) : Floats(result_.min(largest).max(-largest));
  setup_.device.copy(bucket_.buffer, tensor_of(shown).copy_as(dtype));
}

Task Optimizer::reduce(Bucket& bucket, Group& group) {
  Update update(setup_, bucket, group);
  setup_.state.counter("step") += bucket.layout.is_last ? 1 : 0;
  if (update.slot.size > 0) {
    co_await step(update);
  }
  update.finish();
}

Option learning_rate_option(const std::string& fallback) {
  return {"lr", Option::Number{1e-9, 100}, fallback, "The learning rate", {fallback, "1"}};
}

Option decay_option(const std::string& name, const std::string& fallback, const std::string& help) {
  return {name, Option::Number{0, 0.9999999}, fallback, help, {fallback, "0", "0.5"}};
}

}  // namespace gradrig::reference
