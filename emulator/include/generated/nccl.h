// Written by scripts/cuda-names.py, from the names and values of NVIDIA's interface.
// clang-format off
// NOLINTBEGIN
#pragma once
#include <builtins/unsupported.h>
#define NCCL_COMM_NULL NULL
#define NCCL_CONFIG_UNDEF_INT INT_MIN
#define NCCL_CONFIG_UNDEF_PTR NULL
#define NCCL_CTA_POLICY_DEFAULT 0x00
#define NCCL_CTA_POLICY_EFFICIENCY 0x01
#define NCCL_CTA_POLICY_ZERO 0x02
#define NCCL_REVOKE_DEFAULT 0x00
#define NCCL_SHRINK_ABORT 0x01
#define NCCL_SHRINK_DEFAULT 0x00
#define NCCL_SPLIT_NOCOLOR -1
#define NCCL_UNDEF_FLOAT -1.0f
#define NCCL_UNIQUE_ID_BYTES 128
#define NCCL_WIN_COLL_SYMMETRIC 0x01
#define NCCL_WIN_DEFAULT 0x00
#define NCCL_WIN_REQUIRED_ALIGNMENT 4096
struct ncclComm;
using ncclComm_t = struct ncclComm *;
struct ncclWindow_vidmem;
using ncclWindow_t = struct ncclWindow_vidmem *;
struct ncclUniqueId { char internal[128]; };
enum ncclResult_t { ncclSuccess, ncclUnhandledCudaError, ncclSystemError, ncclInternalError,
  ncclInvalidArgument, ncclInvalidUsage, ncclRemoteError, ncclInProgress, ncclNumResults };
struct ncclConfig_v22800 { size_t size; unsigned int magic; unsigned int version; int blocking; int
  cgaClusterSize; int minCTAs; int maxCTAs; const char * netName; int splitShare; int trafficClass;
  const char * commName; int collnetEnable; int CTAPolicy; int shrinkShare; int nvlsCTAs; int
  nChannelsPerNetPeer; int nvlinkCentricSched; };
using ncclConfig_t = ncclConfig_v22800;
struct ncclSimInfo_v22200 { size_t size; unsigned int magic; unsigned int version; float
  estimatedTime; };
using ncclSimInfo_t = ncclSimInfo_v22200;
enum ncclRedOp_dummy_t { ncclNumOps_dummy=5 };
enum ncclRedOp_t { ncclSum, ncclProd, ncclMax, ncclMin, ncclAvg, ncclNumOps, ncclMaxRedOp=2147483647
  };
enum ncclDataType_t { ncclInt8, ncclChar=0, ncclUint8, ncclInt32, ncclInt=2, ncclUint32, ncclInt64,
  ncclUint64, ncclFloat16, ncclHalf=6, ncclFloat32, ncclFloat=7, ncclFloat64, ncclDouble=8,
  ncclBfloat16, ncclFloat8e4m3, ncclFloat8e5m2, ncclNumTypes };
enum ncclScalarResidence_t { ncclScalarDevice, ncclScalarHostImmediate };
namespace gradrig::emulator {
GRADRIG_UNSUPPORTED(ncclResult_t, ncclCommInitRankScalable)
GRADRIG_UNSUPPORTED(ncclResult_t, ncclCommRevoke)
GRADRIG_UNSUPPORTED(ncclResult_t, ncclCommShrink)
GRADRIG_UNSUPPORTED(ncclResult_t, ncclGroupSimulateEnd)
GRADRIG_UNSUPPORTED(void, ncclResetDebugInit)
GRADRIG_UNSUPPORTED(ncclResult_t, pncclAllGather)
GRADRIG_UNSUPPORTED(ncclResult_t, pncclAllReduce)
GRADRIG_UNSUPPORTED(ncclResult_t, pncclAlltoAll)
GRADRIG_UNSUPPORTED(ncclResult_t, pncclBcast)
GRADRIG_UNSUPPORTED(ncclResult_t, pncclBroadcast)
GRADRIG_UNSUPPORTED(ncclResult_t, pncclCommAbort)
GRADRIG_UNSUPPORTED(ncclResult_t, pncclCommCount)
GRADRIG_UNSUPPORTED(ncclResult_t, pncclCommCuDevice)
GRADRIG_UNSUPPORTED(ncclResult_t, pncclCommDeregister)
GRADRIG_UNSUPPORTED(ncclResult_t, pncclCommDestroy)
GRADRIG_UNSUPPORTED(ncclResult_t, pncclCommFinalize)
GRADRIG_UNSUPPORTED(ncclResult_t, pncclCommGetAsyncError)
GRADRIG_UNSUPPORTED(ncclResult_t, pncclCommInitAll)
GRADRIG_UNSUPPORTED(ncclResult_t, pncclCommInitRank)
GRADRIG_UNSUPPORTED(ncclResult_t, pncclCommInitRankConfig)
GRADRIG_UNSUPPORTED(ncclResult_t, pncclCommInitRankScalable)
GRADRIG_UNSUPPORTED(ncclResult_t, pncclCommRegister)
GRADRIG_UNSUPPORTED(ncclResult_t, pncclCommRevoke)
GRADRIG_UNSUPPORTED(ncclResult_t, pncclCommShrink)
GRADRIG_UNSUPPORTED(ncclResult_t, pncclCommSplit)
GRADRIG_UNSUPPORTED(ncclResult_t, pncclCommUserRank)
GRADRIG_UNSUPPORTED(ncclResult_t, pncclCommWindowDeregister)
GRADRIG_UNSUPPORTED(ncclResult_t, pncclCommWindowRegister)
GRADRIG_UNSUPPORTED(ncclResult_t, pncclGather)
GRADRIG_UNSUPPORTED(const char *, pncclGetErrorString)
GRADRIG_UNSUPPORTED(const char *, pncclGetLastError)
GRADRIG_UNSUPPORTED(ncclResult_t, pncclGetUniqueId)
GRADRIG_UNSUPPORTED(ncclResult_t, pncclGetVersion)
GRADRIG_UNSUPPORTED(ncclResult_t, pncclGroupEnd)
GRADRIG_UNSUPPORTED(ncclResult_t, pncclGroupSimulateEnd)
GRADRIG_UNSUPPORTED(ncclResult_t, pncclGroupStart)
GRADRIG_UNSUPPORTED(ncclResult_t, pncclMemAlloc)
GRADRIG_UNSUPPORTED(ncclResult_t, pncclMemFree)
GRADRIG_UNSUPPORTED(ncclResult_t, pncclRecv)
GRADRIG_UNSUPPORTED(ncclResult_t, pncclRedOpCreatePreMulSum)
GRADRIG_UNSUPPORTED(ncclResult_t, pncclRedOpDestroy)
GRADRIG_UNSUPPORTED(ncclResult_t, pncclReduce)
GRADRIG_UNSUPPORTED(ncclResult_t, pncclReduceScatter)
GRADRIG_UNSUPPORTED(void, pncclResetDebugInit)
GRADRIG_UNSUPPORTED(ncclResult_t, pncclScatter)
GRADRIG_UNSUPPORTED(ncclResult_t, pncclSend)
}
// NOLINTEND
