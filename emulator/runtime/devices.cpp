// The CUDA runtime's errors and devices.
#include <map>

#include "emulator/extension.hpp"
#include "emulator/machine.hpp"
#include "emulator/runtime/properties.hpp"
#include "emulator/streams.hpp"

namespace gradrig::emulator {
namespace {

cudaDeviceProp make_properties() {
  cudaDeviceProp all{};
  std::strcpy(all.name, "gradrig's emulator");
  all.major = 9;
  all.totalGlobalMem = std::size_t{16} << 30U;
  all.totalConstMem = 65'536;
  all.memPitch = INT_MAX;
  all.l2CacheSize = 1 << 20;
  all.persistingL2CacheMaxSize = all.accessPolicyMaxWindowSize = all.l2CacheSize / 2;
  all.memoryBusWidth = 512;
  all.clockRate = all.memoryClockRate = 1'000'000;
  all.sharedMemPerBlock = 49'152;
  all.sharedMemPerBlockOptin = 232'448;
  all.sharedMemPerMultiprocessor = 233'472;
  all.warpSize = warpSize;
  all.regsPerBlock = all.regsPerMultiprocessor = 65'536;
  all.multiProcessorCount = 8;
  all.maxThreadsPerBlock = all.maxThreadsDim[0] = all.maxThreadsDim[1] = 1024;
  all.maxThreadsDim[2] = 64;
  all.maxThreadsPerMultiProcessor = 2048;
  all.maxBlocksPerMultiProcessor = 32;
  all.maxGridSize[0] = INT_MAX;
  all.maxGridSize[1] = all.maxGridSize[2] = 65'535;
  all.asyncEngineCount = 2;
  all.managedMemory = all.concurrentManagedAccess = all.unifiedAddressing = all.canMapHostMemory =
      all.hostRegisterSupported = all.canUseHostPointerForRegisteredMem = all.concurrentKernels =
          all.deviceOverlap = all.cooperativeLaunch = all.streamPrioritiesSupported =
              all.memoryPoolsSupported = 1;
  return all;
}

/// Attributes that are not listed are 0, meaning that the device lacks the feature.
std::map<cudaDeviceAttr, std::size_t> attributes_of(const cudaDeviceProp& all) {
  return {{cudaDevAttrMaxThreadsPerBlock, all.maxThreadsPerBlock},
          {cudaDevAttrMaxBlockDimX, all.maxThreadsDim[0]},
          {cudaDevAttrMaxBlockDimY, all.maxThreadsDim[1]},
          {cudaDevAttrMaxBlockDimZ, all.maxThreadsDim[2]},
          {cudaDevAttrMaxGridDimX, all.maxGridSize[0]},
          {cudaDevAttrMaxGridDimY, all.maxGridSize[1]},
          {cudaDevAttrMaxGridDimZ, all.maxGridSize[2]},
          {cudaDevAttrMaxSharedMemoryPerBlock, all.sharedMemPerBlock},
          {cudaDevAttrMaxSharedMemoryPerBlockOptin, all.sharedMemPerBlockOptin},
          {cudaDevAttrMaxSharedMemoryPerMultiprocessor, all.sharedMemPerMultiprocessor},
          {cudaDevAttrTotalConstantMemory, all.totalConstMem},
          {cudaDevAttrWarpSize, all.warpSize},
          {cudaDevAttrMaxPitch, all.memPitch},
          {cudaDevAttrMaxRegistersPerBlock, all.regsPerBlock},
          {cudaDevAttrMaxRegistersPerMultiprocessor, all.regsPerMultiprocessor},
          {cudaDevAttrClockRate, all.clockRate},
          {cudaDevAttrMemoryClockRate, all.memoryClockRate},
          {cudaDevAttrGlobalMemoryBusWidth, all.memoryBusWidth},
          {cudaDevAttrL2CacheSize, all.l2CacheSize},
          {cudaDevAttrMultiProcessorCount, all.multiProcessorCount},
          {cudaDevAttrMaxThreadsPerMultiProcessor, all.maxThreadsPerMultiProcessor},
          {cudaDevAttrMaxBlocksPerMultiprocessor, all.maxBlocksPerMultiProcessor},
          {cudaDevAttrComputeCapabilityMajor, all.major},
          {cudaDevAttrComputeCapabilityMinor, all.minor},
          {cudaDevAttrPciBusId, all.pciBusID},
          {cudaDevAttrGpuOverlap, all.deviceOverlap},
          {cudaDevAttrAsyncEngineCount, all.asyncEngineCount},
          {cudaDevAttrConcurrentKernels, all.concurrentKernels},
          {cudaDevAttrCooperativeLaunch, all.cooperativeLaunch},
          {cudaDevAttrStreamPrioritiesSupported, all.streamPrioritiesSupported},
          {cudaDevAttrUnifiedAddressing, all.unifiedAddressing},
          {cudaDevAttrCanMapHostMemory, all.canMapHostMemory},
          {cudaDevAttrHostRegisterSupported, all.hostRegisterSupported},
          {cudaDevAttrCanUseHostPointerForRegisteredMem, all.canUseHostPointerForRegisteredMem},
          {cudaDevAttrManagedMemory, all.managedMemory},
          {cudaDevAttrConcurrentManagedAccess, all.concurrentManagedAccess},
          {cudaDevAttrMemoryPoolsSupported, all.memoryPoolsSupported}};
}

cudaDeviceProp properties_of(int device) {
  require_device(device);
  cudaDeviceProp own = properties();
  own.pciBusID = device + 1;
  own.uuid.bytes[0] = static_cast<char>(own.pciBusID);
  return own;
}

/// Programs try these calls and clear the error, so a failure is not a finding.
cudaError_t set_peer_access(int peer, bool is_enabled, const void* call_site) {
  bool has_changed = false;
  const auto body = [&] {
    require_device(peer);
    require(peer != current_device(), "device {} cannot be its own peer", peer);
    const std::pair link(current_device(), peer);
    auto& links = machine().peer_access;
    has_changed = is_enabled ? links.insert(link).second : links.erase(link) > 0;
    if (!has_changed) {
      machine().message = is_enabled ? "peer access is already enabled" : "peer access is off";
    }
  };
  const cudaError_t error = api(body, call_site);
  return error != cudaSuccess || has_changed
             ? error
             : failure(is_enabled ? cudaErrorPeerAccessAlreadyEnabled
                                  : cudaErrorPeerAccessNotEnabled);
}

}  // namespace

const cudaDeviceProp& properties() {
  static const cudaDeviceProp all = make_properties();
  return all;
}

const char* cudaGetErrorString(cudaError_t error) {
  const MachineLock lock;
  return error == cudaSuccess ? "no error" : machine().message.c_str();
}

cudaError_t cudaPeekAtLastError() {
  const MachineLock lock;
  return machine().faulted ? cudaErrorLaunchFailure : caller.last_error;
}

cudaError_t cudaGetLastError() {
  const cudaError_t last = cudaPeekAtLastError();
  caller.last_error = cudaSuccess;
  return last;
}

cudaError_t cudaGetDeviceCount(int* count) {
  const MachineLock lock;
  // Without a device, the real call leaves the count unwritten too.
  if (device_count() == 0) {
    machine().message = "no CUDA-capable device is detected";
    return failure(cudaErrorNoDevice);
  }
  *count = device_count();
  return cudaSuccess;
}

cudaError_t cudaGetDevice(int* device) {
  *device = current_device();
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
  return releasing_api([&] {
    require_device(device);
    framework() == nullptr ? void(caller.device = device) : framework()->set_device(device);
  });
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  return releasing_api([&] { *properties = properties_of(device); });
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
  return api([&] { *value = static_cast<int>(attributes_of(properties_of(device))[attribute]); });
}

cudaError_t cudaDeviceSynchronize() {
  return api([] { require_finished(synchronize_device(current_device())); });
}

cudaError_t cudaDeviceReset() {
  return api([] {
    require_finished(synchronize_device(current_device()));
    std::erase_if(machine().peer_access, [](const std::pair<int, int>& link) {
      return link.first == current_device() || link.second == current_device();
    });
  });
}

cudaError_t cudaDeviceCanAccessPeer(int* can, int device, int peer) {
  return api([&] {
    require_device(device);
    require_device(peer);
    *can = device == peer ? 0 : 1;
  });
}

cudaError_t cudaDeviceEnablePeerAccess(int peer, unsigned /*flags*/) {
  return set_peer_access(peer, true, __builtin_return_address(0));
}

cudaError_t cudaDeviceDisablePeerAccess(int peer) {
  return set_peer_access(peer, false, __builtin_return_address(0));
}

}  // namespace gradrig::emulator
