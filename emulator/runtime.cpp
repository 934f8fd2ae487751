// The CUDA runtime's errors, devices, streams, events and launches.
#include <cuda_runtime.h>

#include <map>

#include "emulator/detector/findings.hpp"
#include "emulator/execution/block.hpp"
#include "emulator/execution/grid.hpp"
#include "emulator/machine.hpp"
#include "emulator/streams.hpp"

namespace gradrig::emulator {
namespace {

void wait_until(bool finished) {
  count_wait();
  require(finished, "the wait would never end: a collective has stalled");
}

void require_launchable(dim3 grid, dim3 block, std::size_t shared_bytes) {
  const std::uint64_t threads = std::uint64_t{block.x} * block.y * block.z;
  require(grid.x > 0 && grid.y > 0 && grid.z > 0 && threads > 0, "the launch is empty");
  require(grid.x < (1U << 31U) && grid.y <= 65'535 && grid.z <= 65'535,
          "a grid of {}x{}x{} blocks is too large", grid.x, grid.y, grid.z);
  require(threads <= 1024 && block.z <= 64, "a block of {}x{}x{} threads is too large", block.x,
          block.y, block.z);
  require(shared_bytes <= machine().most_dynamic_shared_bytes,
          "{} bytes of dynamic shared memory are more than cudaFuncSetAttribute has allowed",
          shared_bytes);
}

}  // namespace

const char* cudaGetErrorString(cudaError_t error) {
  return error == cudaSuccess ? "no error" : machine().message.c_str();
}

cudaError_t cudaPeekAtLastError() {
  return machine().faulted ? cudaErrorLaunchFailure : machine().last_error;
}

cudaError_t cudaGetLastError() {
  const cudaError_t last = cudaPeekAtLastError();
  machine().last_error = cudaSuccess;
  return last;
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

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int /*device*/) {
  const cudaDeviceProp all;
  const std::map<cudaDeviceAttr, std::size_t> values{
      {cudaDevAttrMaxThreadsPerBlock, all.maxThreadsPerBlock},
      {cudaDevAttrMaxSharedMemoryPerBlock, all.sharedMemPerBlock},
      {cudaDevAttrWarpSize, all.warpSize},
      {cudaDevAttrMultiProcessorCount, all.multiProcessorCount},
      {cudaDevAttrMaxThreadsPerMultiProcessor, all.maxThreadsPerMultiProcessor},
      {cudaDevAttrComputeCapabilityMajor, all.major},
      {cudaDevAttrComputeCapabilityMinor, all.minor},
      {cudaDevAttrMaxSharedMemoryPerBlockOptin, all.sharedMemPerBlockOptin}};
  return api([&] { *value = static_cast<int>(values.at(attribute)); });
}

cudaError_t cudaDeviceSynchronize() {
  return api([] { wait_until(synchronize_device(machine().device)); });
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  return api([&] { *stream = create_stream(flags != cudaStreamNonBlocking); });
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  return releasing_api([&] { destroy_stream(stream); });
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return api([&] { wait_until(synchronize(end_of(stream_of(stream)))); });
}

// Polling is a way of waiting, so it runs the work too.
cudaError_t cudaStreamQuery(cudaStream_t stream) {
  count_wait();
  bool finished = true;
  const cudaError_t error = api([&] { finished = synchronize(end_of(stream_of(stream))); });
  return error == cudaSuccess && !finished ? cudaErrorNotReady : error;
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  return api([&] { enqueue(stream_of(stream), {.after = {event->mark}}); });
}

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void* data) {
  return api([&] { enqueue(stream_of(stream), {"host function", [=] { function(data); }}); });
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
    event->mark = end_of(source);
  });
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  return api([&] { wait_until(synchronize(event->mark)); });
}

}  // namespace gradrig::emulator

namespace gradrig::builtins {

using emulator::machine;

cudaError_t allow_dynamic_shared_memory(int bytes) {
  return emulator::api([&] {
    emulator::require(std::cmp_less_equal(bytes, cudaDeviceProp().sharedMemPerBlockOptin),
                      "no block can have {} bytes of shared memory", bytes);
    machine().most_dynamic_shared_bytes =
        std::max<std::size_t>(machine().most_dynamic_shared_bytes, bytes);
  });
}

cudaStream_t per_thread_stream() {
  cudaStream_t& stream = emulator::per_thread<std::map<int, cudaStream_t>>()[machine().device];
  return stream = stream == nullptr ? emulator::create_stream(true) : stream;
}

void require_host() {
  if (emulator::running.thread != nullptr) {
    emulator::end_unsupported("a launch from a kernel", __builtin_return_address(0));
  }
}

void prepare_launch(const KernelCall& call) {
  emulator::per_thread<emulator::Launch>() = {call, {call.closure, call.destroy}};
}

void require_device_pointer(int position, const void* pointer) {
  try {
    if (pointer != nullptr) {
      emulator::require_on_device(fmt::format("kernel argument {}", position), pointer, 0,
                                  machine().device);
    }
  } catch (const emulator::Misuse& misuse) {
    std::string& first = emulator::per_thread<emulator::Launch>().bad_argument;
    first = first.empty() ? misuse.what() : first;
  }
}

void launch(dim3 grid, dim3 block, std::size_t shared_bytes, cudaStream_t stream) {
  emulator::Launch prepared = std::exchange(emulator::per_thread<emulator::Launch>(), {});
  emulator::api([&] {
    emulator::require(prepared.closure != nullptr, "the launched function is not __global__");
    emulator::require_launchable(grid, block, shared_bytes);
    ++machine().costs.launches;
    emulator::Stream& target = emulator::local_stream_of(stream);
    prepared.grid = grid;
    prepared.block = block;
    prepared.shared_bytes = shared_bytes;
    prepared.device = target.device;
    prepared.slices = machine().slices;
    enqueue(target, {prepared.call.name == nullptr ? "" : prepared.call.name,
                     [prepared] { run_grid(prepared); }});
  });
}

}  // namespace gradrig::builtins
