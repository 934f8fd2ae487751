#include <gradrig/state.hpp>
#include <stdexcept>

#include "sim/base/text.hpp"

namespace gradrig {

Tensor State::at(std::string_view name) const {
  const auto found = tensors_.find(name);
  if (found == tensors_.end()) {
    throw std::out_of_range("the state has no tensor " + quote(name));
  }
  return found->second;
}

Tensor State::find_or_zeros(const std::string& name, DType dtype, std::int64_t size) {
  if (const auto found = tensors_.find(name); found != tensors_.end()) {
    return found->second;
  }
  Tensor zeros = device_.allocate(dtype, size);
  device_.zero(zeros);
  put(name, zeros);
  return zeros;
}

void State::put(const std::string& name, const Tensor& tensor) {
  tensors_[name] = tensor;
  if (on_store_) {
    on_store_(name, tensor.dtype());
  }
}

void State::erase_starting_with(std::string_view prefix) {
  auto entry = tensors_.lower_bound(prefix);
  while (entry != tensors_.end() && entry->first.starts_with(prefix)) {
    entry = tensors_.erase(entry);
  }
}

Snapshot State::save() const {
  Snapshot snapshot{tensors_, counters_};
  for (auto& [name, tensor] : snapshot.tensors) {
    tensor = device_.download(tensor);
  }
  return snapshot;
}

void State::load(const Snapshot& snapshot) {
  counters_ = snapshot.counters;
  tensors_ = snapshot.tensors;
  for (auto& [name, tensor] : tensors_) {
    tensor = device_.upload(tensor);
  }
}

Statistics Statistics::of(const State& state) {
  const auto total = [&](std::string_view name) {
    const auto found = state.counters().find(name);
    return found == state.counters().end() ? 0 : found->second;
  };
  return {total("numel_before"), total("numel_after"), total("payload_bytes")};
}

void Statistics::add_to(State& state) const {
  state.counter("numel_before") += numel_before;
  state.counter("numel_after") += numel_after;
  state.counter("payload_bytes") += payload_bytes;
}

}  // namespace gradrig
