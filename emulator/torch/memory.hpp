// The virtual GPU's memory and pinned memory. Both are the host's own.
#pragma once

#include <ATen/core/CachingHostAllocator.h>

#include <span>

#include "machine.hpp"

namespace gradrig::device {

struct Allocation : Block {
  char* data = nullptr;
  bool is_pinned = false;
  c10::Storage owner{};  ///< Keeps GPU memory alive.
};

c10::Allocator* gpu_allocator();
at::HostAllocator* pinned_allocator();

/// Turns storage that a CPU kernel has allocated into GPU storage.
c10::Storage adopt(c10::Storage host, c10::DeviceIndex device);
/// Null if no allocation contains the address.
Allocation* allocation_at(const void* address);
/// Null unless the running rank has allocated the storage.
Allocation* own_allocation(const c10::Storage& storage);
Span span_in(const Allocation& allocation, const at::Tensor& tensor);

/// Fills the allocation from `begin` on with bytes that are NaN in every float type.
void leave_unwritten(Allocation& allocation, std::size_t begin, const char* line);
void record_stream(const c10::DataPtr& data, c10::Stream stream);
void record_access(const at::Tensor& tensor, const Operation& operation, Use use);
/// Neighbours in memory, such as a gather's parts, count as one access.
void record_accesses(std::span<const at::Tensor> tensors, const Operation& operation, Use use);
/// Call this after a copy. If its whole source was unwritten, so is its target.
void copy_unwritten(const at::Tensor& from, const at::Tensor& to);

}  // namespace gradrig::device
