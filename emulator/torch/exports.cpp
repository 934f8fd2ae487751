// What gradrig/_device calls, through ctypes. The library does not depend on Python.
#include <c10/core/DeviceGuard.h>

#include <cstring>
#include <span>

#include "deferred.hpp"
#include "findings.hpp"
#include "kernel.hpp"
#include "pinned.hpp"

namespace gradrig::device {
namespace {

using Tensors = c10::TensorImpl* const*;

std::vector<std::shared_ptr<void>>& replacements() {
  static auto* const all = new std::vector<std::shared_ptr<void>>;
  return *all;
}

std::vector<at::Tensor> tensors_of(Tensors tensors, std::size_t count) {
  std::vector<at::Tensor> all;
  all.reserve(count);
  for (c10::TensorImpl* tensor : std::span(tensors, count)) {
    all.emplace_back(
        c10::intrusive_ptr<c10::TensorImpl, c10::UndefinedTensorImpl>::reclaim_copy(tensor));
  }
  return all;
}

/// Returns a zero-terminated array that stays valid until the thread's next call.
const CallId* for_python(std::vector<CallId> calls) {
  thread_local std::vector<CallId> kept;
  kept = std::move(calls);
  kept.push_back(0);
  return kept.data();
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

void gradrig_install(const char* (*source_line)()) {
  machine().source_line = source_line;
  replacements() = {replace_backend(), replace_kernels()};
}

void gradrig_uninstall() { replacements().clear(); }

std::shared_ptr<Rank>* gradrig_new_rank(int device_count, std::uint64_t seed, bool watched) {
  auto* rank = new std::shared_ptr(std::make_shared<Rank>());
  (*rank)->device_count = device_count;
  (*rank)->is_watched = watched;
  (*rank)->generators.fill({seed});
  return rank;
}

void gradrig_delete_rank(std::shared_ptr<Rank>* rank) { delete rank; }

void gradrig_enter(const std::shared_ptr<Rank>* rank) {
  const std::scoped_lock lock(machine().mutex);
  machine().rank = *rank;
}

/// Makes the running rank a process of a job.
void gradrig_join_job(const char* log, Progress (*finish)(CallId, bool)) {
  machine().rank->log = log;
  machine().finish = finish;
}

void gradrig_forget_findings() {
  const std::scoped_lock lock(machine().mutex);
  machine().rank->forget_findings();
}

void gradrig_defer(CallId call, int device, Tensors tensors, std::size_t count) {
  defer(call, device, tensors_of(tensors, count));
}

void gradrig_forget_deferred(CallId call) { forget_deferred(call); }

const CallId* gradrig_deferred_writing(Tensors tensors, std::size_t count) {
  std::vector<CallId> calls;
  for (const at::Tensor& tensor : tensors_of(tensors, count)) {
    std::ranges::copy(deferred_writing(tensor), std::back_inserter(calls));
  }
  return for_python(std::move(calls));
}

/// The deferred collectives that the device's current stream waits for.
const CallId* gradrig_deferred_before(int device) {
  return for_python(deferred_before(now(current_stream(device))));
}

void gradrig_start_thread(int device) { current() = {static_cast<c10::DeviceIndex>(device)}; }

int gradrig_device_count() { return machine().rank->device_count; }

/// Python reads the current and peak use through this pointer, and resets the peak.
MemoryUse* gradrig_memory_use(int device) { return &machine().rank->memory.at(device); }

/// Returns the previous setting.
bool gradrig_watch(bool is_watching) {
  is_watching ? close_busy_pinned_memory() : open_pinned_memory();
  return std::exchange(current().is_watching, is_watching);
}

/// One operation on the current stream. It uses the first `inputs` tensors, and writes the others.
void gradrig_launch(int device, const char* name, Tensors tensors, std::size_t count,
                    std::size_t inputs, Use use) {
  if (is_watched()) {
    const Operation operation = launch(device, interned(name));
    record_accesses(tensors_of(tensors, inputs), operation, use);
    record_accesses(tensors_of(tensors + inputs, count - inputs), operation, Use::write);
  }
}

/// Like gradrig_launch(), for the bytes that one line of a kernel has used.
void gradrig_access(int device, const char* name, const char* line, const char* begin,
                    std::size_t size, Use use) {
  const std::scoped_lock lock(machine().mutex);
  Allocation* allocation = allocation_at(begin);
  Rank& rank = *machine().rank;
  if (is_watched() && allocation != nullptr && allocation->process.get() == &rank) {
    const std::size_t offset = begin - allocation->data;
    rank.access(*allocation, rank.launch(current_stream(device), interned(name), interned(line)),
                {offset, offset + size}, use);
    if (allocation->is_pinned) {
      open_pinned_memory();
      close_busy_pinned_memory();
    }
  }
}

/// Copies the concatenated bytes of the other tensors into the first `targets` tensors.
void gradrig_move_bytes(Tensors tensors, std::size_t count, std::size_t targets) {
  const auto bytes_of = [](c10::TensorImpl* tensor) {
    return std::span(static_cast<char*>(tensor->mutable_data()),
                     tensor->numel() * tensor->itemsize());
  };
  std::size_t next = targets;
  std::span<char> source;
  for (c10::TensorImpl* tensor : std::span(tensors, targets)) {
    for (std::span target = bytes_of(tensor);
         !target.empty() && (!source.empty() || next < count);) {
      source = source.empty() ? bytes_of(tensors[next++]) : source;
      const std::size_t size = std::min(target.size(), source.size());
      std::copy_n(source.begin(), size, target.begin());
      target = target.subspan(size);
      source = source.subspan(size);
    }
  }
}

/// Writes the first address of the allocation around `address`, and its end, if there is one.
void gradrig_bounds(const char* address, const char** bounds) {
  if (const Allocation* allocation = allocation_at(address)) {
    bounds[0] = allocation->data;
    bounds[1] = allocation->data + allocation->size;
  }
}

void gradrig_record_stream(Tensors tensors, std::size_t count, int device, c10::StreamId id) {
  const c10::Stream stream(c10::Stream::UNSAFE, {c10::kCUDA, static_cast<c10::DeviceIndex>(device)},
                           id);
  for (const c10::TensorImpl* tensor : std::span(tensors, count)) {
    record_stream(tensor->storage().data_ptr(), stream);
  }
}

void gradrig_make_default(c10::GeneratorImpl* generator) { make_default(*generator); }

void gradrig_resize(c10::StorageImpl* storage, std::size_t size) {
  const c10::DeviceGuard guard(storage->device());
  const std::size_t kept = std::min(size, storage->nbytes());
  c10::DataPtr data = gpu_allocator()->allocate(size);
  Allocation* allocation = allocation_at(data.get());
  const char* line = machine().source_line();
  if (kept < size && is_watched()) {
    leave_unwritten(*allocation, kept, line);
  }
  if (kept > 0) {
    const auto access = [&](const void* begin, Use use) {
      gradrig_access(current().device, "resize_", line == nullptr ? "" : line,
                     static_cast<const char*>(begin), kept, use);
    };
    std::memcpy(data.get(), storage->data(), kept);
    access(storage->data(), Use::copy);
    access(data.get(), Use::write);
  }
  storage->set_data_ptr_noswap(std::move(data));
  storage->set_nbytes(size);
}

/// A collective's result is equal on all ranks, so earlier unordered sums no longer matter.
void gradrig_note_collective() { machine().rank->unordered_sum.reset(); }

const char* gradrig_take_findings(const std::shared_ptr<Rank>* rank) {
  static std::string text;
  const std::scoped_lock lock(machine().mutex);
  std::vector<Finding> findings = std::exchange((*rank)->findings, {});
  if (const std::optional<Operation> sum = std::exchange((*rank)->unordered_sum, std::nullopt)) {
    findings.push_back(unordered_sum(*sum));
  }
  text.clear();
  for (const Finding& finding : findings) {
    text += finding.text();
  }
  return text.c_str();
}

}  // extern "C"
#pragma GCC visibility pop

}  // namespace gradrig::device
