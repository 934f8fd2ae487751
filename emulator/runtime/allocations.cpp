// The CUDA runtime's allocations.
#include "emulator/detector/accesses.hpp"
#include "emulator/extension.hpp"
#include "emulator/machine.hpp"
#include "emulator/memory.hpp"
#include "emulator/streams.hpp"

namespace gradrig::emulator {
namespace {

void* new_memory(Space space, std::size_t bytes) {
  if (framework() != nullptr) {
    return framework()->allocate(bytes, space != Space::global, line_of(caller.call_site));
  }
  Region* region = allocate(space, bytes, current_device());
  return region == nullptr ? nullptr : region->data.data();
}

cudaError_t allocate_in(Space space, void** pointer, std::size_t bytes,
                        const void* call_site = __builtin_return_address(0)) {
  const auto body = [&] {
    require_no_open_group("cudaMalloc");
    ++machine().costs.allocations;
    *pointer = bytes == 0 ? nullptr : new_memory(space, bytes);
    if (bytes > 0 && *pointer == nullptr) {
      machine().message = "out of memory";
    }
  };
  const cudaError_t error = api(body, call_site);
  return error == cudaSuccess && bytes > 0 && *pointer == nullptr
             ? failure(cudaErrorMemoryAllocation)
             : error;
}

void require_allocated(bool was_allocated, bool is_pinned) {
  require(was_allocated, "{} was given a pointer that {} did not return, or that is already freed",
          is_pinned ? "cudaFreeHost" : "cudaFree", is_pinned ? "cudaMallocHost" : "cudaMalloc");
}

Region& allocation_at(const void* pointer, bool is_pinned) {
  Region* region = region_near(pointer);
  require_allocated(region != nullptr && region->data.data() == pointer && region->name.empty() &&
                        !region->is_freed && !region->is_borrowed &&
                        is_pinned == (region->space == Space::pinned),
                    is_pinned);
  return *region;
}

void free_now(const void* pointer, bool is_pinned) {
  require_no_open_group("cudaFree");
  if (pointer == nullptr) {
    return;
  }
  count_wait();
  if (framework() != nullptr) {
    synchronize_device(current_device());
    return require_allocated(framework()->free(pointer), is_pinned);
  }
  Region& region = allocation_at(pointer, is_pinned);
  region.host_can_use() ? synchronize_all_devices() : void(synchronize_device(region.device));
  release(region);
}

cudaMemoryType type_of(const Region& region) {
  if (region.space == Space::pinned) {
    return cudaMemoryTypeHost;
  }
  return region.space == Space::managed ? cudaMemoryTypeManaged : cudaMemoryTypeDevice;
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
  return error != cudaSuccess || framework() != nullptr
             ? error
             : api([&] { enqueue(stream_of(stream), {"cudaMallocAsync", claim}); });
}

cudaError_t cudaMallocManaged(void** pointer, std::size_t bytes, unsigned /*flags*/) {
  return allocate_in(Space::managed, pointer, bytes);
}

cudaError_t cudaMallocHost(void** pointer, std::size_t bytes, unsigned /*flags*/) {
  return allocate_in(Space::pinned, pointer, bytes);
}

cudaError_t cudaHostRegister(void* pointer, std::size_t bytes, unsigned /*flags*/) {
  return api([&] {
    const std::span memory(static_cast<std::byte*>(pointer), bytes);
    require(bytes > 0 && region_near(pointer) == nullptr && region_near(&memory.back()) == nullptr,
            "the memory is empty, or already known to CUDA");
    register_host_memory(memory);
  });
}

cudaError_t cudaHostUnregister(void* pointer) {
  return releasing_api([&] {
    const Region* region = region_near(pointer);
    require(region != nullptr && region->is_borrowed && region->data.data() == pointer,
            "cudaHostRegister was not given this pointer");
    synchronize_all_devices();
    unregister_host_memory(pointer);
  });
}

cudaError_t cudaFree(void* pointer) {
  return releasing_api([&] { free_now(pointer, false); });
}

cudaError_t cudaFreeHost(void* pointer) {
  return releasing_api([&] { free_now(pointer, true); });
}

cudaError_t cudaFreeAsync(void* pointer, cudaStream_t stream) {
  return api([&] {
    if (pointer == nullptr) {
      return;
    }
    if (framework() != nullptr) {
      return require_allocated(framework()->free(pointer), false);
    }
    allocation_at(pointer, false);
    enqueue(stream_of(stream), {"cudaFreeAsync", [=] {
                                  Region& region = allocation_at(pointer, false);
                                  use_range(pointer, region.data.size(), Kind::write);
                                  release(region);
                                }});
  });
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* pointer) {
  return api([&] {
    *attributes = {};
    attributes->device = cudaInvalidDeviceId;
    attributes->hostPointer = host_can_use(pointer) ? const_cast<void*>(pointer) : nullptr;
    if (const Region* region = region_near(pointer); region != nullptr && !region->is_freed) {
      attributes->type = type_of(*region);
      attributes->device = region->device;
      attributes->devicePointer = const_cast<void*>(pointer);
    }
  });
}

// A pool is only its device's number, plus one.
cudaError_t cudaDeviceGetDefaultMemPool(cudaMemPool_t* pool, int device) {
  return api([&] {
    require_device(device);
    *pool = reinterpret_cast<cudaMemPool_t>(device + 1L);  // NOLINT(performance-no-int-to-ptr)
  });
}

cudaError_t cudaMemPoolSetAccess(cudaMemPool_t pool, const cudaMemAccessDesc* list,
                                 std::size_t count) {
  return api([&] {
    for (const cudaMemAccessDesc& access : std::span(list, count)) {
      if (access.flags != cudaMemAccessFlagsProtNone) {
        machine().peer_access.emplace(access.location.id,
                                      reinterpret_cast<std::intptr_t>(pool) - 1);
      }
    }
  });
}

}  // namespace gradrig::emulator
