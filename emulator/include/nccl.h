#pragma once

#include <cuda_runtime.h>

#include <array>

namespace gradrig::emulator {

enum ncclResult_t { ncclSuccess = 0, ncclSystemError = 2, ncclInvalidUsage = 5 };
enum ncclDataType_t {
  ncclUint8 = 1,
  ncclFloat16 = 6,
  ncclFloat32 = 7,
  ncclFloat64 = 8,
  ncclBfloat16 = 9
};
/// ncclAvg is left out on purpose: it multiplies by 1/n rounded to the element type.
enum ncclRedOp_t { ncclSum = 0, ncclMax = 2, ncclMin = 3 };

struct ncclUniqueId {
  std::array<char, 128> internal;
};

struct ncclComm;
using ncclComm_t = ncclComm*;

GRADRIG_EMULATOR_API const char* ncclGetErrorString(ncclResult_t result);
GRADRIG_EMULATOR_API ncclResult_t ncclCommInitAll(ncclComm_t* comms, int count, const int* devices);
GRADRIG_EMULATOR_API ncclResult_t ncclGetUniqueId(ncclUniqueId* id);
GRADRIG_EMULATOR_API ncclResult_t ncclCommInitRank(ncclComm_t* comm, int count, ncclUniqueId id,
                                                   int rank);
GRADRIG_EMULATOR_API ncclResult_t ncclCommDestroy(ncclComm_t comm);
GRADRIG_EMULATOR_API ncclResult_t ncclCommAbort(ncclComm_t comm);
GRADRIG_EMULATOR_API ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t* error);

GRADRIG_EMULATOR_API ncclResult_t ncclGroupStart();
GRADRIG_EMULATOR_API ncclResult_t ncclGroupEnd();

GRADRIG_EMULATOR_API ncclResult_t ncclAllReduce(const void* send, void* receive, std::size_t count,
                                                ncclDataType_t type, ncclRedOp_t op,
                                                ncclComm_t comm, cudaStream_t stream);
GRADRIG_EMULATOR_API ncclResult_t ncclReduceScatter(const void* send, void* receive,
                                                    std::size_t receive_count, ncclDataType_t type,
                                                    ncclRedOp_t op, ncclComm_t comm,
                                                    cudaStream_t stream);
GRADRIG_EMULATOR_API ncclResult_t ncclAllGather(const void* send, void* receive,
                                                std::size_t send_count, ncclDataType_t type,
                                                ncclComm_t comm, cudaStream_t stream);
GRADRIG_EMULATOR_API ncclResult_t ncclBroadcast(const void* send, void* receive, std::size_t count,
                                                ncclDataType_t type, int root, ncclComm_t comm,
                                                cudaStream_t stream);
GRADRIG_EMULATOR_API ncclResult_t ncclSend(const void* send, std::size_t count, ncclDataType_t type,
                                           int peer, ncclComm_t comm, cudaStream_t stream);
GRADRIG_EMULATOR_API ncclResult_t ncclRecv(void* receive, std::size_t count, ncclDataType_t type,
                                           int peer, ncclComm_t comm, cudaStream_t stream);

}  // namespace gradrig::emulator
