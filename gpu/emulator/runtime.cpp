#include <cuda_runtime.h>

#include <launch.cuh>

#include "gpu/emulator/grid.hpp"
#include "gpu/emulator/machine.hpp"
#include "gpu/emulator/memory.hpp"
#include "gpu/emulator/streams.hpp"

// The CUDA runtime's entry points.

namespace gradrig::emulator {
namespace {

cudaError_t failure(cudaError_t error) {
  return machine().last_error = machine().faulted ? cudaErrorLaunchFailure : error;
}

template <typename Body>
cudaError_t api(Body body) {
  return attempt(body) ? cudaSuccess : failure(cudaErrorInvalidValue);
}

/// For calls that release something, which must work on a faulted machine too.
template <typename Body>
cudaError_t releasing_api(Body body) {
  try {
    body();
  } catch (const Misuse& misuse) {
    return api([&] { throw Misuse(misuse); });
  }
  return api([] {});
}

void require_no_open_group(std::string_view call) {
  require(machine().open_nccl_groups == 0,
          "{} inside an NCCL group can deadlock a half-launched collective", call);
}

void wait_for(Stream& stream) {
  ++machine().costs.synchronizations;
  require(run_until(stream.end()), "the wait would never end: a collective has stalled");
}

void require_launchable(dim3 grid, dim3 block) {
  const std::uint64_t threads = std::uint64_t{block.x} * block.y * block.z;
  require(grid.x > 0 && grid.y > 0 && grid.z > 0 && threads > 0, "the launch is empty");
  require(grid.x < (1U << 31U) && grid.y <= 65'535 && grid.z <= 65'535,
          "a grid of {}x{}x{} blocks is too large", grid.x, grid.y, grid.z);
  require(threads <= 1024 && block.z <= 64, "a block of {}x{}x{} threads is too large", block.x,
          block.y, block.z);
}

void enqueue_copy(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind,
                  Stream& stream) {
  const auto on_device = [&](std::string_view what, const void* pointer, bool expected) {
    if (expected) {
      require_on_device(what, pointer, bytes, stream.device);
    }
    require(expected || device_of(pointer) < 0, "{} should be in host memory, but is not", what);
    return expected;
  };
  const bool to_device = on_device("a copy's destination", to, kind != cudaMemcpyDeviceToHost);
  const bool from_device = on_device("a copy's source", from, kind != cudaMemcpyHostToDevice);
  ++(to_device && from_device ? machine().costs.launches : machine().costs.synchronizations);
  // Pageable memory is staged before the call returns; only its arrival is late.
  const auto* first = static_cast<const char*>(from);
  std::vector<char> staged(first, from_device ? first : first + bytes);
  stream.queue.push_back({[=, staged = std::move(staged)] {
    if (to_device) {
      expose(to);
    }
    if (from_device) {
      expose(from);
    }
    std::memmove(to, from_device ? from : staged.data(), bytes);
  }});
}

}  // namespace

Machine& machine() {
  thread_local Machine machine;
  return machine;
}

void begin_run(std::uint64_t seed, Communicator* peers) {
  machine() = {.device_count = machine().device_count, .seed = seed, .peers = peers, .message = {}};
}

Costs costs() { return machine().costs; }

void set_device_count(int count) { machine().device_count = count; }

const char* cudaGetErrorString(cudaError_t error) {
  return error == cudaSuccess ? "no error" : machine().message.c_str();
}

cudaError_t cudaGetLastError() {
  const cudaError_t last = std::exchange(machine().last_error, cudaSuccess);
  return machine().faulted ? cudaErrorLaunchFailure : last;
}

cudaError_t cudaGetDeviceCount(int* count) {
  // Without a device, the real call leaves the count unwritten too.
  if (machine().device_count == 0) {
    machine().message = "no CUDA-capable device is detected";
    return failure(cudaErrorNoDevice);
  }
  *count = machine().device_count;
  return cudaSuccess;
}

cudaError_t cudaGetDevice(int* device) {
  *device = machine().device;
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
  return releasing_api([&] {
    require(device >= 0 && device < machine().device_count, "there is no device {}", device);
    machine().device = device;
  });
}

cudaError_t cudaMalloc(void** pointer, std::size_t bytes) {
  const cudaError_t error = api([&] {
    require_no_open_group("cudaMalloc");
    ++machine().costs.allocations;
    *pointer = bytes == 0 ? nullptr : allocate(bytes, machine().device);
  });
  if (error == cudaSuccess && bytes > 0 && *pointer == nullptr) {
    machine().message = "out of memory";
    return failure(cudaErrorMemoryAllocation);
  }
  return error;
}

cudaError_t cudaFree(void* pointer) {
  return releasing_api([&] {
    require_no_open_group("cudaFree");
    if (pointer != nullptr) {
      ++machine().costs.synchronizations;
      run_device(device_of(pointer));
      release(pointer);
    }
  });
}

cudaError_t cudaMemsetAsync(void* pointer, int value, std::size_t bytes, cudaStream_t stream) {
  return api([&] {
    Stream& target = local_stream_of(stream);
    if (bytes > 0) {
      require_on_device("a memset's destination", pointer, bytes, target.device);
      ++machine().costs.launches;
      target.queue.push_back({[=] {
        expose(pointer);
        std::memset(pointer, value, bytes);
      }});
    }
  });
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  return api([&] {
    if (bytes > 0) {
      enqueue_copy(to, from, bytes, kind, local_stream_of(stream));
    }
  });
}

cudaError_t cudaMemcpy(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind) {
  const cudaError_t error = cudaMemcpyAsync(to, from, bytes, kind, nullptr);
  return error == cudaSuccess && kind == cudaMemcpyDeviceToHost ? cudaStreamSynchronize(nullptr)
                                                                : error;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  return api([&] {
    require(flags == cudaStreamNonBlocking, "only non-blocking streams are emulated");
    *stream = create_stream();
  });
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  return releasing_api([&] { destroy_stream(stream); });
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return api([&] { wait_for(stream_of(stream)); });
}

// Polling is a way of waiting, so it runs the work too.
cudaError_t cudaStreamQuery(cudaStream_t stream) {
  ++machine().costs.synchronizations;
  bool finished = true;
  const cudaError_t error = api([&] { finished = run_until(stream_of(stream).end()); });
  return error == cudaSuccess && !finished ? cudaErrorNotReady : error;
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  return api([&] { stream_of(stream).queue.push_back({.after = {event->mark}}); });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) {
  return api([&] { *event = new Event{machine().device}; });
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  return releasing_api([&] { delete event; });
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return api([&] {
    Stream& source = stream_of(stream);
    require(event->device == source.device, "an event of device {} is recorded on device {}",
            event->device, source.device);
    event->mark = source.end();
  });
}

void enqueue_kernel(dim3 grid, dim3 block, cudaStream_t stream,
                    const std::vector<const void*>& pointers, std::function<void()> thread) {
  api([&] {
    require_launchable(grid, block);
    ++machine().costs.launches;
    Stream& target = local_stream_of(stream);
    for (std::size_t i = 0; i < pointers.size(); ++i) {
      if (pointers[i] != nullptr) {
        require_on_device(fmt::format("kernel argument {}", i + 1), pointers[i], 0, target.device);
      }
    }
    target.queue.push_back({[=, device = target.device, thread = std::move(thread)] {
      for (const void* pointer : pointers) {
        if (pointer != nullptr) {
          expose(pointer);
        }
      }
      run_grid(grid, block, device, thread);
      check_edges();
    }});
  });
}

}  // namespace gradrig::emulator
