#include "memory.hpp"

#include <c10/core/CPUAllocator.h>
#include <c10/core/CachingDeviceAllocator.h>
#include <sys/mman.h>
#include <torch/version.h>

#include <cstring>

#include "pinned.hpp"

namespace gradrig::device {
namespace {

constexpr int kUnwrittenByte = 0xFF;

using Allocations = std::map<const char*, Allocation*, std::greater<>>;

Allocations& by_address() {
  static auto* const all = new Allocations;
  return *all;
}

/// PyTorch counts whole blocks.
void count_bytes(const Allocation& allocation, std::int64_t sign) {
  constexpr std::int64_t kBlock = 512;
  auto& rank = static_cast<Rank&>(*allocation.process);
  MemoryUse& use = rank.memory.at(rank.streams[allocation.stream].device);
  use.current +=
      sign * ((static_cast<std::int64_t>(allocation.size) + kBlock - 1) / kBlock * kBlock);
  use.peak = std::max(use.peak, use.current);
}

void release(void* context) {
  const std::unique_ptr<Allocation> allocation(static_cast<Allocation*>(context));
  const std::scoped_lock lock(machine().mutex);
  by_address().erase(allocation->data);
  if (allocation->is_pinned) {
    forget_pinned(*allocation);  // PyTorch waits for its copies before any reuse.
    munmap(allocation->data, allocation->size);
  } else {
    allocation->process->free(*allocation);
    count_bytes(*allocation, -1);
  }
}

c10::DataPtr adopted(c10::Storage host, c10::DeviceIndex index) {
  TORCH_CHECK(index < machine().rank->device_count, "CUDA error: invalid device ordinal");
  const c10::Device device(c10::kCUDA, index);
  if (host.nbytes() == 0) {
    return {nullptr, device};
  }
  const std::scoped_lock lock(machine().mutex);
  auto* data = static_cast<char*>(host.mutable_data());
  auto* allocation = new Allocation{
      {machine().rank, host.nbytes(), current_stream(index)}, data, false, std::move(host)};
  if (current().is_watching) {
    machine().rank->allocate(*allocation);
  }
  count_bytes(*allocation, 1);
  by_address()[data] = allocation;
  return {data, allocation, release, device};
}

#if TORCH_VERSION_MINOR >= 9
struct AllocatorBase : c10::DeviceAllocator {
  bool initialized() override { return true; }
  void emptyCache(c10::MempoolId_t /*pool*/) override {}
  void recordStream(const c10::DataPtr& data, c10::Stream stream) override {
    record_stream(data, stream);
  }
  c10::CachingDeviceAllocator::DeviceStats getDeviceStats(c10::DeviceIndex /*index*/) override {
    return {};
  }
  void resetAccumulatedStats(c10::DeviceIndex /*index*/) override {}
  void resetPeakStats(c10::DeviceIndex /*index*/) override {}
};
#else
using AllocatorBase = c10::Allocator;
#endif

struct GpuAllocator final : AllocatorBase {
  c10::DataPtr allocate(std::size_t size) override {
    return adopted(
        c10::Storage(c10::Storage::use_byte_size_t(), size, c10::GetDefaultCPUAllocator()),
        current().device);
  }
  void copy_data(void* to, const void* from, std::size_t size) const override {
    default_copy_data(to, from, size);
  }
};

struct PinnedAllocator final : at::HostAllocator {
  c10::DataPtr allocate(std::size_t wanted) override {
    const std::size_t size = std::max<std::size_t>(wanted, 1);
    void* data = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    TORCH_CHECK(data != MAP_FAILED, "cannot allocate memory: ", size, " pinned bytes");
    const std::scoped_lock lock(machine().mutex);
    auto* allocation = new Allocation{{machine().rank, size}, static_cast<char*>(data), true};
    by_address()[allocation->data] = allocation;
    std::memset(data, kUnwrittenByte, size);  // PyTorch reuses pinned memory too.
    watch_pinned(*allocation);
    return {data, allocation, release, c10::kCPU};
  }
  void copy_data(void* to, const void* from, std::size_t size) const override {
    default_copy_data(to, from, size);
  }
  bool record_event(void* /*data*/, void* /*context*/, c10::Stream /*stream*/) override {
    return true;
  }
  void empty_cache() override {}
  at::HostStats get_stats() override { return {}; }
  void reset_accumulated_stats() override {}
  void reset_peak_stats() override {}
};

Span span_of(const at::Tensor& tensor) {
  const std::size_t width = tensor.element_size();
  const std::size_t begin = tensor.storage_offset() * width;
  if (tensor.is_non_overlapping_and_dense()) {
    return {begin, begin + (tensor.numel() * width)};
  }
  std::vector<Span::Axis> axes;
  for (std::int64_t i = 0; i < tensor.dim(); ++i) {
    if (tensor.size(i) > 1 && tensor.stride(i) > 0) {
      axes.push_back({static_cast<std::size_t>(tensor.size(i)), tensor.stride(i) * width});
    }
  }
  std::ranges::sort(axes, {}, &Span::Axis::stride);
  Span span{begin, begin + width};
  for (const Span::Axis& axis : axes) {
    if (!span.axes.empty() || axis.stride > span.end - span.begin) {
      span.axes.push_back(axis);
    }
    span.end += (axis.count - 1) * axis.stride;
  }
  return span;
}

Allocation* allocation_of(const c10::DataPtr& data) {
  return data.get_deleter() == release ? static_cast<Allocation*>(data.get_context())
                                       : allocation_at(data.get());
}

}  // namespace

c10::Allocator* gpu_allocator() {
  static auto* const allocator = new GpuAllocator;
  return allocator;
}

at::HostAllocator* pinned_allocator() {
  static auto* const allocator = new PinnedAllocator;
  return allocator;
}

c10::Storage adopt(c10::Storage host, c10::DeviceIndex device) {
  const std::size_t size = host.nbytes();
  return {c10::Storage::use_byte_size_t(), size, adopted(std::move(host), device), gpu_allocator(),
          true};
}

Allocation* allocation_at(const void* address) {
  const std::scoped_lock lock(machine().mutex);
  const auto* byte = static_cast<const char*>(address);
  const auto found = by_address().lower_bound(byte);
  const bool is_inside = found != by_address().end() && byte < found->first + found->second->size;
  return is_inside ? found->second : nullptr;
}

Allocation* own_allocation(const c10::Storage& storage) {
  Allocation* allocation = allocation_of(storage.data_ptr());
  return allocation != nullptr && allocation->process == machine().rank ? allocation : nullptr;
}

Span span_in(const Allocation& allocation, const at::Tensor& tensor) {
  Span span = span_of(tensor);
  // A storage from DLPack, or a slice of one, starts inside the allocation.
  const std::size_t offset = static_cast<const char*>(tensor.storage().data()) - allocation.data;
  span.begin += offset;
  span.end += offset;
  return span;
}

void leave_unwritten(Allocation& allocation, std::size_t begin, const char* line) {
  std::memset(allocation.data + begin, kUnwrittenByte, allocation.size - begin);
  allocation.unwritten = {{begin, allocation.size}};
  allocation.line = line;
}

void record_stream(const c10::DataPtr& data, c10::Stream stream) {
  const std::scoped_lock lock(machine().mutex);
  if (Allocation* allocation = allocation_of(data)) {
    const std::size_t place = allocation->process->stream(stream.device_index(), stream.id());
    std::vector<std::size_t>& recorded = allocation->recorded_streams;
    if (place != allocation->stream && std::ranges::count(recorded, place) == 0) {
      recorded.push_back(place);
    }
  }
}

void record_access(const at::Tensor& tensor, const Operation& operation, Use use) {
  const std::scoped_lock lock(machine().mutex);
  Allocation* allocation = own_allocation(tensor.storage());
  if (allocation != nullptr && tensor.numel() > 0) {
    machine().rank->access(*allocation, operation, span_in(*allocation, tensor), use);
  }
}

void record_accesses(std::span<const at::Tensor> tensors, const Operation& operation, Use use) {
  const std::scoped_lock lock(machine().mutex);
  std::vector<std::pair<Allocation*, Span>> runs;
  for (const at::Tensor& tensor : tensors) {
    Allocation* allocation = own_allocation(tensor.storage());
    if (allocation == nullptr || tensor.numel() == 0) {
      continue;
    }
    Span span = span_in(*allocation, tensor);
    if (!runs.empty() && runs.back().first == allocation && runs.back().second.is_before(span)) {
      runs.back().second.end = span.end;
    } else {
      runs.emplace_back(allocation, std::move(span));
    }
  }
  for (auto& [allocation, span] : runs) {
    machine().rank->access(*allocation, operation, std::move(span), use);
  }
}

void copy_unwritten(const at::Tensor& from, const at::Tensor& to) {
  const std::scoped_lock lock(machine().mutex);
  const Allocation* source = own_allocation(from.storage());
  Allocation* target = own_allocation(to.storage());
  if (source != nullptr && target != nullptr && !source->unwritten.empty() && to.numel() > 0 &&
      to.is_non_overlapping_and_dense() && source->is_unwritten(span_of(from))) {
    target->unwritten.push_back(span_of(to));
    target->line = source->line;
  }
}

}  // namespace gradrig::device
