// The CUDA runtime's launches, and what it tells of a kernel.
#include "emulator/detector/findings.hpp"
#include "emulator/execution/block.hpp"
#include "emulator/execution/launch.hpp"
#include "emulator/extension.hpp"
#include "emulator/machine.hpp"
#include "emulator/runtime/properties.hpp"
#include "emulator/streams.hpp"

namespace gradrig::emulator {
namespace {

using builtins::Kernel;

thread_local constinit builtins::KernelCall prepared{};
/// Not null while a kernel is called only to be identified.
thread_local constinit const Kernel** identified = nullptr;

const Kernel& kernel_at(const void* function) {
  require(function != nullptr, "the kernel is null");
  const Kernel* kernel = nullptr;
  identified = &kernel;
  reinterpret_cast<void (*)()>(const_cast<void*>(function))();
  identified = nullptr;
  require(kernel != nullptr, "the function is not __global__");
  return *kernel;
}

/// The limit that cudaFuncSetAttribute has set for the kernel on the current device.
std::optional<std::size_t> allowed_shared_bytes(const Kernel* kernel) {
  const auto& all = machine().allowed_shared_bytes;
  const auto found = all.find({kernel, current_device()});
  return found == all.end() ? std::nullopt : std::optional(found->second);
}

int resident_blocks(std::uint64_t threads, std::size_t shared_bytes) {
  const cudaDeviceProp& all = properties();
  const std::uint64_t warps = (std::max<std::uint64_t>(threads, 1) + warpSize - 1) / warpSize;
  return static_cast<int>(
      std::min<std::uint64_t>({static_cast<std::uint64_t>(all.maxBlocksPerMultiProcessor),
                               all.maxThreadsPerMultiProcessor / warpSize / warps,
                               all.sharedMemPerMultiprocessor / (shared_bytes + 1024)}));
}

void require_launchable(const Launch& launch) {
  const dim3 grid = launch.grid;
  const dim3 block = launch.block;
  const Kernel* kernel = launch.call.kernel;
  const std::uint64_t threads = std::uint64_t{block.x} * block.y * block.z;
  require(launch.closure != nullptr, "the launched function is not __global__");
  require(grid.x > 0 && grid.y > 0 && grid.z > 0 && threads > 0, "the launch is empty");
  require(grid.x < (1U << 31U) && grid.y <= 65'535 && grid.z <= 65'535,
          "a grid of {}x{}x{} blocks is too large", grid.x, grid.y, grid.z);
  require(threads <= 1024 && block.z <= 64, "a block of {}x{}x{} threads is too large", block.x,
          block.y, block.z);
  require(kernel == nullptr || std::cmp_less_equal(threads, kernel->most_threads),
          "a block of {} threads is more than the kernel's __launch_bounds__", threads);
  require(
      launch.shared_bytes <= allowed_shared_bytes(kernel).value_or(properties().sharedMemPerBlock),
      "{} bytes of dynamic shared memory are more than cudaFuncSetAttribute has allowed this "
      "kernel on this device",
      launch.shared_bytes);
  const std::uint64_t room =
      resident_blocks(threads, launch.shared_bytes) * properties().multiProcessorCount;
  require(!launch.is_cooperative || std::uint64_t{grid.x} * grid.y * grid.z <= room,
          "a cooperative launch may have only the {} blocks that the device holds at once", room);
}

/// Each aligned word of the arguments, any of which may be a pointer.
std::vector<const void*> words_of(const builtins::KernelCall& call) {
  std::vector<const void*> words(call.closure_bytes / sizeof(void*));
  std::copy_n(static_cast<const char*>(call.closure), words.size() * sizeof(void*),
              reinterpret_cast<char*>(words.data()));
  return words;
}

void note_arguments(Launch& launch) {
  const std::vector<const void*> words = words_of(launch.call);
  launch.slices = framework() == nullptr ? machine().slices : tensors_in(words);
  for (const void* word : words) {
    if (const Region* region = region_near(word); region != nullptr && region->is_host_shadow()) {
      launch.host_shadows.push_back(region);
    }
  }
}

void skip_if_repeated(Launch& launch) {
  if (auto& launched = machine().launched) {
    std::vector<std::size_t> sizes{launch.grid.x,      launch.grid.y,  launch.grid.z,
                                   launch.block.x,     launch.block.y, launch.block.z,
                                   launch.shared_bytes};
    std::ranges::transform(launch.slices, std::back_inserter(sizes), std::ranges::size);
    launch.is_recorded = launched->emplace(launch.call.kernel, std::move(sizes)).second;
    machine().has_skipped_repeats |= !launch.is_recorded;
  }
}

cudaError_t launch_by_address(const void* function, void** arguments,
                              const cudaLaunchConfig_t& config, bool is_cooperative,
                              const void* call_site = __builtin_return_address(0)) {
  const cudaError_t error = api(
      [&] {
        if (kernel_at(function).call == nullptr) {
          end_unsupported("a launch by address of a kernel with `auto` parameters", call_site);
        }
        kernel_at(function).call(function, arguments);
      },
      call_site);
  return error != cudaSuccess
             ? error
             : builtins::launch(config.gridDim, config.blockDim, config.dynamicSmemBytes,
                                config.stream, is_cooperative);
}

}  // namespace

cudaError_t cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments,
                             std::size_t shared_bytes, cudaStream_t stream) {
  return launch_by_address(kernel, arguments, {grid, block, shared_bytes, stream, nullptr, 0},
                           false);
}

cudaError_t cudaLaunchCooperativeKernel(const void* kernel, dim3 grid, dim3 block, void** arguments,
                                        std::size_t shared_bytes, cudaStream_t stream) {
  return launch_by_address(kernel, arguments, {grid, block, shared_bytes, stream, nullptr, 0},
                           true);
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* configuration, const void* kernel,
                                void** arguments) {
  bool is_cooperative = false;
  for (const cudaLaunchAttribute& each : std::span(configuration->attrs, configuration->numAttrs)) {
    is_cooperative |= each.id == cudaLaunchAttributeCooperative && each.val.cooperative != 0;
  }
  return launch_by_address(kernel, arguments, *configuration, is_cooperative);
}

cudaError_t cudaFuncSetAttribute(const void* kernel, cudaFuncAttribute attribute, int value) {
  return api([&] {
    if (attribute == cudaFuncAttributeMaxDynamicSharedMemorySize) {
      require(std::cmp_less_equal(value, properties().sharedMemPerBlockOptin),
              "no block can have {} bytes of shared memory", value);
      machine().allowed_shared_bytes[{&kernel_at(kernel), current_device()}] = value;
    }
  });
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* kernel) {
  return api([&] {
    const Kernel& own = kernel_at(kernel);
    *attributes = {};
    attributes->maxThreadsPerBlock = own.most_threads;
    attributes->maxDynamicSharedSizeBytes =
        static_cast<int>(allowed_shared_bytes(&own).value_or(properties().sharedMemPerBlock));
    attributes->numRegs = 32;
    attributes->ptxVersion = attributes->binaryVersion = 10 * properties().major;
  });
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* /*kernel*/,
                                                          int threads, std::size_t shared_bytes) {
  *blocks = resident_blocks(threads, shared_bytes);
  return cudaSuccess;
}

}  // namespace gradrig::emulator

namespace gradrig::builtins {

using emulator::machine;

bool is_only_identified(const Kernel* kernel) {
  if (emulator::running.thread != nullptr) {
    emulator::end_unsupported("a launch from a kernel", __builtin_return_address(0));
  }
  if (emulator::identified != nullptr) {
    *emulator::identified = kernel;
  }
  return emulator::identified != nullptr;
}

void prepare_launch(const KernelCall& call) { emulator::prepared = call; }

void require_device_pointer(int position, const void* pointer) {
  try {
    if (pointer != nullptr) {
      emulator::require_on_device(fmt::format("kernel argument {}", position), pointer, 0,
                                  emulator::current_device());
    }
  } catch (const emulator::Misuse& misuse) {
    std::string& first = machine().bad_argument;
    first = first.empty() ? misuse.what() : first;
  }
}

cudaError_t launch(dim3 grid, dim3 block, std::size_t shared_bytes, cudaStream_t stream,
                   bool is_cooperative) {
  using emulator::properties;
  const KernelCall call = std::exchange(emulator::prepared, {});
  const auto own = std::make_shared<emulator::Launch>(emulator::Launch{
      call, call.closure == nullptr ? nullptr : std::shared_ptr<void>(call.closure, call.destroy),
      grid, block, shared_bytes});
  own->is_cooperative = is_cooperative;
  return emulator::api([&] {
    own->bad_argument = std::exchange(machine().bad_argument, {});
    emulator::require_launchable(*own);
    ++machine().costs.launches;
    emulator::Stream& target = emulator::local_stream_of(stream);
    own->device = target.device;
    own->most_shared_bytes = emulator::allowed_shared_bytes(call.kernel)
                                 ? properties().sharedMemPerBlockOptin
                                 : properties().sharedMemPerBlock;
    emulator::note_arguments(*own);
    emulator::skip_if_repeated(*own);
    enqueue(target, {.name = call.kernel == nullptr ? "" : call.kernel->name, .launch = own});
  });
}

GRADRIG_EMULATOR_API cudaError_t require_of_call(bool holds, const char* otherwise) {
  return emulator::api([&] { emulator::require(holds, "{}", otherwise); });
}

}  // namespace gradrig::builtins
