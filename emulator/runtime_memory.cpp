// The CUDA runtime's allocations, fills and copies.
#include <cuda_runtime.h>

#include "emulator/detector/accesses.hpp"
#include "emulator/machine.hpp"
#include "emulator/memory.hpp"
#include "emulator/streams.hpp"

namespace gradrig::emulator {
namespace {

cudaError_t allocate_in(Space space, void** pointer, std::size_t bytes,
                        const void* call_site = __builtin_return_address(0)) {
  const auto body = [&] {
    require_no_open_group("cudaMalloc");
    ++machine().costs.allocations;
    Region* region = bytes == 0 ? nullptr : allocate(space, bytes, machine().device);
    *pointer = region == nullptr ? nullptr : region->data.data();
  };
  const cudaError_t error = api(body, call_site);
  if (error == cudaSuccess && bytes > 0 && *pointer == nullptr) {
    machine().message = "out of memory";
    return failure(cudaErrorMemoryAllocation);
  }
  return error;
}

Region& allocation_at(const void* pointer, bool is_pinned) {
  Region* region = region_near(pointer);
  const bool fits = region != nullptr && region->data.data() == pointer && region->name.empty() &&
                    !region->is_freed && is_pinned == (region->space == Space::pinned);
  require(fits, "{} was given a pointer that {} did not return, or that is already freed",
          is_pinned ? "cudaFreeHost" : "cudaFree", is_pinned ? "cudaMallocHost" : "cudaMalloc");
  return *region;
}

void free_now(const void* pointer, bool is_pinned) {
  require_no_open_group("cudaFree");
  if (pointer != nullptr) {
    count_wait();
    Region& region = allocation_at(pointer, is_pinned);
    synchronize_device(region.device);
    release(region);
  }
}

void enqueue_fill(void* pointer, int value, std::size_t bytes, Stream& stream) {
  if (bytes > 0) {
    require_on_device("a memset's destination", pointer, bytes, stream.device);
    ++machine().costs.launches;
    enqueue(stream, {"memset", [=] {
                       use_range(pointer, bytes, Kind::write);
                       std::memset(pointer, value, bytes);
                     }});
  }
}

enum class Side : std::uint8_t { pageable, pinned, device };

Side side_of(std::string_view what, const void* pointer, std::size_t bytes, cudaMemcpyKind kind,
             bool said_on_device, int device) {
  const Region* region = region_near(pointer);
  if (region != nullptr || (said_on_device && kind != cudaMemcpyDefault)) {
    require(said_on_device || kind == cudaMemcpyDefault || host_can_use(pointer),
            "{} should be in host memory, but is not", what);
    require_on_device(what, pointer, bytes, device);
  }
  if (region == nullptr) {
    return Side::pageable;
  }
  return host_can_use(pointer) ? Side::pinned : Side::device;
}

/// A call that `waits` returns when CUDA's synchronous one would.
void copy(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind, Stream& stream,
          bool waits) {
  if (bytes == 0) {
    return;
  }
  const Side target =
      side_of("a copy's destination", to, bytes, kind,
              kind == cudaMemcpyHostToDevice || kind == cudaMemcpyDeviceToDevice, stream.device);
  const Side source =
      side_of("a copy's source", from, bytes, kind,
              kind == cudaMemcpyDeviceToHost || kind == cudaMemcpyDeviceToDevice, stream.device);
  const bool within_device = target == Side::device && source == Side::device;
  if (within_device) {
    ++machine().costs.launches;
  } else {
    count_wait();
  }

  // Pageable memory is staged before the call returns; only its arrival is late.
  const bool is_staged = source == Side::pageable;
  if (waits && is_staged) {
    synchronize(end_of(stream));
  }
  const auto* first = static_cast<const char*>(from);
  std::vector<char> staged(first, is_staged ? first + bytes : first);
  enqueue(stream, {"copy", [=, staged = std::move(staged)] {
                     use_for_copy(target == Side::pageable ? nullptr : to,
                                  is_staged ? nullptr : from, bytes);
                     std::memmove(to, is_staged ? staged.data() : from, bytes);
                   }});
  if (waits && !within_device && (!is_staged || target != Side::device)) {
    require(synchronize(stream.end()), "the wait would never end: a collective has stalled");
  } else if (target == Side::pageable) {
    expect_download({static_cast<const std::byte*>(to), bytes}, stream.latest);
  }
}

}  // namespace

cudaError_t cudaMalloc(void** pointer, std::size_t bytes) {
  return allocate_in(Space::global, pointer, bytes);
}

cudaError_t cudaMallocAsync(void** pointer, std::size_t bytes, cudaStream_t stream) {
  const cudaError_t error = allocate_in(Space::global, pointer, bytes);
  const auto claim = [memory = *pointer, bytes] {
    use_range(memory, bytes, Kind::unwritten_write);
  };
  return error != cudaSuccess
             ? error
             : api([&] { enqueue(stream_of(stream), {"cudaMallocAsync", claim}); });
}

cudaError_t cudaMallocManaged(void** pointer, std::size_t bytes, unsigned /*flags*/) {
  return allocate_in(Space::managed, pointer, bytes);
}

cudaError_t cudaMallocHost(void** pointer, std::size_t bytes, unsigned /*flags*/) {
  return allocate_in(Space::pinned, pointer, bytes);
}

cudaError_t cudaFree(void* pointer) {
  return releasing_api([&] { free_now(pointer, false); });
}

cudaError_t cudaFreeHost(void* pointer) {
  return releasing_api([&] { free_now(pointer, true); });
}

cudaError_t cudaFreeAsync(void* pointer, cudaStream_t stream) {
  return api([&] {
    if (pointer != nullptr) {
      allocation_at(pointer, false);
      enqueue(stream_of(stream), {"cudaFreeAsync", [=] {
                                    Region& region = allocation_at(pointer, false);
                                    use_range(pointer, region.data.size(), Kind::write);
                                    release(region);
                                  }});
    }
  });
}

cudaError_t cudaMemsetAsync(void* pointer, int value, std::size_t bytes, cudaStream_t stream) {
  return api([&] { enqueue_fill(pointer, value, bytes, local_stream_of(stream)); });
}

cudaError_t cudaMemset(void* pointer, int value, std::size_t bytes) {
  return api([&] {
    enqueue_fill(pointer, value, bytes, stream_of(nullptr));
    if (bytes > 0 && host_can_use(pointer)) {
      synchronize(stream_of(nullptr).end());
    }
  });
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  return api([&] { copy(to, from, bytes, kind, local_stream_of(stream), false); });
}

cudaError_t cudaMemcpy(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind) {
  return api([&] { copy(to, from, bytes, kind, stream_of(nullptr), true); });
}

}  // namespace gradrig::emulator
