#pragma once

#include <cuda_fp8.h>
#include <cuda_runtime.h>
#include <generated/nccl.h>

// NOLINTBEGIN(modernize-macro-to-enum): programs test these with #if
#define NCCL_H_
// Report 2.27, since programs expect device-side calls from 2.28 on. 2.28's host calls exist here.
#define NCCL_MAJOR 2
#define NCCL_MINOR 27
#define NCCL_PATCH 7
#define NCCL_SUFFIX ""
#define NCCL_VERSION_CODE 22707
// NOLINTEND(modernize-macro-to-enum)
#define NCCL_VERSION(major, minor, patch) \
  (((major) * ((major) <= 2 && (minor) <= 8 ? 1000 : 10000)) + ((minor) * 100) + (patch))
// The settings only tune the speed.
#define NCCL_CONFIG_INITIALIZER {sizeof(ncclConfig_t)}
#define NCCL_SIM_INFO_INITIALIZER {sizeof(ncclSimInfo_t)}

namespace gradrig::emulator {

#pragma GCC visibility push(default)
// Programs declare some of these again, as C functions. Their symbols must not be the real NCCL's.
#define GRADRIG_SYMBOL(name) asm("gradrig_" #name)
extern "C" {

const char* ncclGetErrorString(ncclResult_t result) GRADRIG_SYMBOL(ncclGetErrorString);
const char* ncclGetLastError(ncclComm_t comm) GRADRIG_SYMBOL(ncclGetLastError);
ncclResult_t ncclGetUniqueId(ncclUniqueId* id) GRADRIG_SYMBOL(ncclGetUniqueId);
ncclResult_t ncclCommInitAll(ncclComm_t* comms, int count, const int* devices)
    GRADRIG_SYMBOL(ncclCommInitAll);
ncclResult_t ncclCommInitRank(ncclComm_t* comm, int count, ncclUniqueId id, int rank)
    GRADRIG_SYMBOL(ncclCommInitRank);
ncclResult_t ncclCommSplit(ncclComm_t comm, int color, int key, ncclComm_t* part,
                           ncclConfig_t* config) GRADRIG_SYMBOL(ncclCommSplit);
ncclResult_t ncclCommDestroy(ncclComm_t comm) GRADRIG_SYMBOL(ncclCommDestroy);
ncclResult_t ncclCommAbort(ncclComm_t comm) GRADRIG_SYMBOL(ncclCommAbort);
ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t* error)
    GRADRIG_SYMBOL(ncclCommGetAsyncError);
ncclResult_t ncclCommCount(ncclComm_t comm, int* count) GRADRIG_SYMBOL(ncclCommCount);
ncclResult_t ncclCommCuDevice(ncclComm_t comm, int* device) GRADRIG_SYMBOL(ncclCommCuDevice);
ncclResult_t ncclCommUserRank(ncclComm_t comm, int* rank) GRADRIG_SYMBOL(ncclCommUserRank);
ncclResult_t ncclCommRegister(ncclComm_t comm, void* buffer, std::size_t bytes, void** handle)
    GRADRIG_SYMBOL(ncclCommRegister);
ncclResult_t ncclMemAlloc(void** pointer, std::size_t bytes) GRADRIG_SYMBOL(ncclMemAlloc);
ncclResult_t ncclMemFree(void* pointer) GRADRIG_SYMBOL(ncclMemFree);
ncclResult_t ncclRedOpCreatePreMulSum(ncclRedOp_t* op, void* scalar, ncclDataType_t type,
                                      ncclScalarResidence_t residence, ncclComm_t comm)
    GRADRIG_SYMBOL(ncclRedOpCreatePreMulSum);
ncclResult_t ncclRedOpDestroy(ncclRedOp_t op, ncclComm_t comm) GRADRIG_SYMBOL(ncclRedOpDestroy);

ncclResult_t ncclGroupStart() GRADRIG_SYMBOL(ncclGroupStart);
ncclResult_t ncclGroupEnd() GRADRIG_SYMBOL(ncclGroupEnd);

ncclResult_t ncclAllReduce(const void* send, void* receive, std::size_t count, ncclDataType_t type,
                           ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream)
    GRADRIG_SYMBOL(ncclAllReduce);
ncclResult_t ncclReduce(const void* send, void* receive, std::size_t count, ncclDataType_t type,
                        ncclRedOp_t op, int root, ncclComm_t comm, cudaStream_t stream)
    GRADRIG_SYMBOL(ncclReduce);
ncclResult_t ncclReduceScatter(const void* send, void* receive, std::size_t receive_count,
                               ncclDataType_t type, ncclRedOp_t op, ncclComm_t comm,
                               cudaStream_t stream) GRADRIG_SYMBOL(ncclReduceScatter);
ncclResult_t ncclAllGather(const void* send, void* receive, std::size_t send_count,
                           ncclDataType_t type, ncclComm_t comm, cudaStream_t stream)
    GRADRIG_SYMBOL(ncclAllGather);
ncclResult_t ncclAlltoAll(const void* send, void* receive, std::size_t count, ncclDataType_t type,
                          ncclComm_t comm, cudaStream_t stream) GRADRIG_SYMBOL(ncclAlltoAll);
ncclResult_t ncclGather(const void* send, void* receive, std::size_t count, ncclDataType_t type,
                        int root, ncclComm_t comm, cudaStream_t stream) GRADRIG_SYMBOL(ncclGather);
ncclResult_t ncclScatter(const void* send, void* receive, std::size_t count, ncclDataType_t type,
                         int root, ncclComm_t comm, cudaStream_t stream)
    GRADRIG_SYMBOL(ncclScatter);
ncclResult_t ncclBroadcast(const void* send, void* receive, std::size_t count, ncclDataType_t type,
                           int root, ncclComm_t comm, cudaStream_t stream)
    GRADRIG_SYMBOL(ncclBroadcast);
ncclResult_t ncclBcast(void* buffer, std::size_t count, ncclDataType_t type, int root,
                       ncclComm_t comm, cudaStream_t stream) GRADRIG_SYMBOL(ncclBcast);
ncclResult_t ncclSend(const void* send, std::size_t count, ncclDataType_t type, int peer,
                      ncclComm_t comm, cudaStream_t stream) GRADRIG_SYMBOL(ncclSend);
ncclResult_t ncclRecv(void* receive, std::size_t count, ncclDataType_t type, int peer,
                      ncclComm_t comm, cudaStream_t stream) GRADRIG_SYMBOL(ncclRecv);
}
#undef GRADRIG_SYMBOL
#pragma GCC visibility pop

inline ncclResult_t ncclGetVersion(int* version) {
  *version = NCCL_VERSION_CODE;
  return ncclSuccess;
}

__attribute__((always_inline)) inline ncclResult_t ncclCommInitRankConfig(ncclComm_t* comm,
                                                                          int count,
                                                                          ncclUniqueId id, int rank,
                                                                          ncclConfig_t*) {
  return ncclCommInitRank(comm, count, id, rank);
}

__attribute__((always_inline)) inline ncclResult_t ncclCommWindowRegister(
    ncclComm_t comm, void* buffer, std::size_t bytes, ncclWindow_t* window, int) {
  return ncclCommRegister(comm, buffer, bytes, builtins::untyped(window));
}

inline ncclResult_t ncclCommFinalize(ncclComm_t) { return ncclSuccess; }
inline ncclResult_t ncclCommDeregister(ncclComm_t, void*) { return ncclSuccess; }
inline ncclResult_t ncclCommWindowDeregister(ncclComm_t, ncclWindow_t) { return ncclSuccess; }

}  // namespace gradrig::emulator
