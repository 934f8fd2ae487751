// Written by scripts/cuda-names.py, from the names and values of NVIDIA's interface.
// clang-format off
// NOLINTBEGIN
#pragma once
#include <builtins/unsupported.h>
#define CUDA_IPC_HANDLE_SIZE 64
#define cudaArrayColorAttachment 0x20
#define cudaArrayCubemap 0x04
#define cudaArrayDefault 0x00
#define cudaArrayDeferredMapping 0x80
#define cudaArrayLayered 0x01
#define cudaArraySparse 0x40
#define cudaArraySparsePropertiesSingleMipTail 0x1
#define cudaArraySurfaceLoadStore 0x02
#define cudaArrayTextureGather 0x08
#define cudaCpuDeviceId ((int)-1)
#define cudaDeviceBlockingSync 0x04
#define cudaDeviceLmemResizeToMax 0x10
#define cudaDeviceMapHost 0x08
#define cudaDeviceMask 0xff
#define cudaDeviceScheduleAuto 0x00
#define cudaDeviceScheduleBlockingSync 0x04
#define cudaDeviceScheduleMask 0x07
#define cudaDeviceScheduleSpin 0x01
#define cudaDeviceScheduleYield 0x02
#define cudaDeviceSyncMemops 0x80
#define cudaEventBlockingSync 0x01
#define cudaEventDefault 0x00
#define cudaEventDisableTiming 0x02
#define cudaEventInterprocess 0x04
#define cudaEventRecordDefault 0x00
#define cudaEventRecordExternal 0x01
#define cudaEventWaitDefault 0x00
#define cudaEventWaitExternal 0x01
#define cudaExternalMemoryDedicated 0x1
#define cudaExternalSemaphoreSignalSkipNvSciBufMemSync 0x01
#define cudaExternalSemaphoreWaitSkipNvSciBufMemSync 0x02
#define cudaGraphKernelNodePortDefault 0
#define cudaGraphKernelNodePortLaunchCompletion 2
#define cudaGraphKernelNodePortProgrammatic 1
#define cudaHostAllocDefault 0x00
#define cudaHostAllocMapped 0x02
#define cudaHostAllocPortable 0x01
#define cudaHostAllocWriteCombined 0x04
#define cudaHostRegisterDefault 0x00
#define cudaHostRegisterIoMemory 0x04
#define cudaHostRegisterMapped 0x02
#define cudaHostRegisterPortable 0x01
#define cudaHostRegisterReadOnly 0x08
#define cudaInitDeviceFlagsAreValid 0x01
#define cudaInvalidDeviceId ((int)-2)
#define cudaIpcMemLazyEnablePeerAccess 0x01
#define cudaKernelNodeAttrID cudaLaunchAttributeID
#define cudaKernelNodeAttrValue cudaLaunchAttributeValue
#define cudaKernelNodeAttributeAccessPolicyWindow cudaLaunchAttributeAccessPolicyWindow
#define cudaKernelNodeAttributeClusterDimension cudaLaunchAttributeClusterDimension
#define cudaKernelNodeAttributeClusterSchedulingPolicyPreference cudaLaunchAttributeClusterSchedulingPolicyPreference
#define cudaKernelNodeAttributeCooperative cudaLaunchAttributeCooperative
#define cudaKernelNodeAttributeDeviceUpdatableKernelNode cudaLaunchAttributeDeviceUpdatableKernelNode
#define cudaKernelNodeAttributeMemSyncDomain cudaLaunchAttributeMemSyncDomain
#define cudaKernelNodeAttributeMemSyncDomainMap cudaLaunchAttributeMemSyncDomainMap
#define cudaKernelNodeAttributeNvlinkUtilCentricScheduling cudaLaunchAttributeNvlinkUtilCentricScheduling
#define cudaKernelNodeAttributePreferredSharedMemoryCarveout cudaLaunchAttributePreferredSharedMemoryCarveout
#define cudaKernelNodeAttributePriority cudaLaunchAttributePriority
#define cudaMemAttachGlobal 0x01
#define cudaMemAttachHost 0x02
#define cudaMemAttachSingle 0x04
#define cudaMemPoolCreateUsageHwDecompress 0x2
#define cudaNvSciSyncAttrSignal 0x1
#define cudaNvSciSyncAttrWait 0x2
#define cudaOccupancyDefault 0x00
#define cudaOccupancyDisableCachingOverride 0x01
#define cudaPeerAccessDefault 0x00
#define cudaStreamAttrID cudaLaunchAttributeID
#define cudaStreamAttrValue cudaLaunchAttributeValue
#define cudaStreamAttributeAccessPolicyWindow cudaLaunchAttributeAccessPolicyWindow
#define cudaStreamAttributeMemSyncDomain cudaLaunchAttributeMemSyncDomain
#define cudaStreamAttributeMemSyncDomainMap cudaLaunchAttributeMemSyncDomainMap
#define cudaStreamAttributePriority cudaLaunchAttributePriority
#define cudaStreamAttributeSynchronizationPolicy cudaLaunchAttributeSynchronizationPolicy
#define cudaStreamDefault 0x00
#define cudaStreamNonBlocking 0x01
#define cudaSurfaceType1D 0x01
#define cudaSurfaceType1DLayered 0xF1
#define cudaSurfaceType2D 0x02
#define cudaSurfaceType2DLayered 0xF2
#define cudaSurfaceType3D 0x03
#define cudaSurfaceTypeCubemap 0x0C
#define cudaSurfaceTypeCubemapLayered 0xFC
#define cudaTextureType1D 0x01
#define cudaTextureType1DLayered 0xF1
#define cudaTextureType2D 0x02
#define cudaTextureType2DLayered 0xF2
#define cudaTextureType3D 0x03
#define cudaTextureTypeCubemap 0x0C
#define cudaTextureTypeCubemapLayered 0xFC
enum cudaRoundMode { cudaRoundNearest, cudaRoundZero, cudaRoundPosInf, cudaRoundMinInf };
enum cudaError { cudaSuccess, cudaErrorInvalidValue, cudaErrorMemoryAllocation,
  cudaErrorInitializationError, cudaErrorCudartUnloading, cudaErrorProfilerDisabled,
  cudaErrorProfilerNotInitialized, cudaErrorProfilerAlreadyStarted, cudaErrorProfilerAlreadyStopped,
  cudaErrorInvalidConfiguration, cudaErrorInvalidPitchValue=12, cudaErrorInvalidSymbol,
  cudaErrorInvalidHostPointer=16, cudaErrorInvalidDevicePointer, cudaErrorInvalidTexture,
  cudaErrorInvalidTextureBinding, cudaErrorInvalidChannelDescriptor,
  cudaErrorInvalidMemcpyDirection, cudaErrorAddressOfConstant, cudaErrorTextureFetchFailed,
  cudaErrorTextureNotBound, cudaErrorSynchronizationError, cudaErrorInvalidFilterSetting,
  cudaErrorInvalidNormSetting, cudaErrorMixedDeviceExecution, cudaErrorNotYetImplemented=31,
  cudaErrorMemoryValueTooLarge, cudaErrorStubLibrary=34, cudaErrorInsufficientDriver,
  cudaErrorCallRequiresNewerDriver, cudaErrorInvalidSurface, cudaErrorDuplicateVariableName=43,
  cudaErrorDuplicateTextureName, cudaErrorDuplicateSurfaceName, cudaErrorDevicesUnavailable,
  cudaErrorIncompatibleDriverContext=49, cudaErrorMissingConfiguration=52,
  cudaErrorPriorLaunchFailure, cudaErrorLaunchMaxDepthExceeded=65, cudaErrorLaunchFileScopedTex,
  cudaErrorLaunchFileScopedSurf, cudaErrorSyncDepthExceeded, cudaErrorLaunchPendingCountExceeded,
  cudaErrorInvalidDeviceFunction=98, cudaErrorNoDevice=100, cudaErrorInvalidDevice,
  cudaErrorDeviceNotLicensed, cudaErrorSoftwareValidityNotEstablished, cudaErrorStartupFailure=127,
  cudaErrorInvalidKernelImage=200, cudaErrorDeviceUninitialized, cudaErrorMapBufferObjectFailed=205,
  cudaErrorUnmapBufferObjectFailed, cudaErrorArrayIsMapped, cudaErrorAlreadyMapped,
  cudaErrorNoKernelImageForDevice, cudaErrorAlreadyAcquired, cudaErrorNotMapped,
  cudaErrorNotMappedAsArray, cudaErrorNotMappedAsPointer, cudaErrorECCUncorrectable,
  cudaErrorUnsupportedLimit, cudaErrorDeviceAlreadyInUse, cudaErrorPeerAccessUnsupported,
  cudaErrorInvalidPtx, cudaErrorInvalidGraphicsContext, cudaErrorNvlinkUncorrectable,
  cudaErrorJitCompilerNotFound, cudaErrorUnsupportedPtxVersion, cudaErrorJitCompilationDisabled,
  cudaErrorUnsupportedExecAffinity, cudaErrorUnsupportedDevSideSync, cudaErrorContained,
  cudaErrorInvalidSource=300, cudaErrorFileNotFound, cudaErrorSharedObjectSymbolNotFound,
  cudaErrorSharedObjectInitFailed, cudaErrorOperatingSystem, cudaErrorInvalidResourceHandle=400,
  cudaErrorIllegalState, cudaErrorLossyQuery, cudaErrorSymbolNotFound=500, cudaErrorNotReady=600,
  cudaErrorIllegalAddress=700, cudaErrorLaunchOutOfResources, cudaErrorLaunchTimeout,
  cudaErrorLaunchIncompatibleTexturing, cudaErrorPeerAccessAlreadyEnabled,
  cudaErrorPeerAccessNotEnabled, cudaErrorSetOnActiveProcess=708, cudaErrorContextIsDestroyed,
  cudaErrorAssert, cudaErrorTooManyPeers, cudaErrorHostMemoryAlreadyRegistered,
  cudaErrorHostMemoryNotRegistered, cudaErrorHardwareStackError, cudaErrorIllegalInstruction,
  cudaErrorMisalignedAddress, cudaErrorInvalidAddressSpace, cudaErrorInvalidPc,
  cudaErrorLaunchFailure, cudaErrorCooperativeLaunchTooLarge, cudaErrorTensorMemoryLeak,
  cudaErrorNotPermitted=800, cudaErrorNotSupported, cudaErrorSystemNotReady,
  cudaErrorSystemDriverMismatch, cudaErrorCompatNotSupportedOnDevice, cudaErrorMpsConnectionFailed,
  cudaErrorMpsRpcFailure, cudaErrorMpsServerNotReady, cudaErrorMpsMaxClientsReached,
  cudaErrorMpsMaxConnectionsReached, cudaErrorMpsClientTerminated, cudaErrorCdpNotSupported,
  cudaErrorCdpVersionMismatch, cudaErrorStreamCaptureUnsupported=900,
  cudaErrorStreamCaptureInvalidated, cudaErrorStreamCaptureMerge, cudaErrorStreamCaptureUnmatched,
  cudaErrorStreamCaptureUnjoined, cudaErrorStreamCaptureIsolation, cudaErrorStreamCaptureImplicit,
  cudaErrorCapturedEvent, cudaErrorStreamCaptureWrongThread, cudaErrorTimeout,
  cudaErrorGraphExecUpdateFailure, cudaErrorExternalDevice, cudaErrorInvalidClusterSize,
  cudaErrorFunctionNotLoaded, cudaErrorInvalidResourceType, cudaErrorInvalidResourceConfiguration,
  cudaErrorUnknown=999, cudaErrorApiFailureBase=10000 };
enum cudaChannelFormatKind { cudaChannelFormatKindSigned, cudaChannelFormatKindUnsigned,
  cudaChannelFormatKindFloat, cudaChannelFormatKindNone, cudaChannelFormatKindNV12,
  cudaChannelFormatKindUnsignedNormalized8X1, cudaChannelFormatKindUnsignedNormalized8X2,
  cudaChannelFormatKindUnsignedNormalized8X4, cudaChannelFormatKindUnsignedNormalized16X1,
  cudaChannelFormatKindUnsignedNormalized16X2, cudaChannelFormatKindUnsignedNormalized16X4,
  cudaChannelFormatKindSignedNormalized8X1, cudaChannelFormatKindSignedNormalized8X2,
  cudaChannelFormatKindSignedNormalized8X4, cudaChannelFormatKindSignedNormalized16X1,
  cudaChannelFormatKindSignedNormalized16X2, cudaChannelFormatKindSignedNormalized16X4,
  cudaChannelFormatKindUnsignedBlockCompressed1, cudaChannelFormatKindUnsignedBlockCompressed1SRGB,
  cudaChannelFormatKindUnsignedBlockCompressed2, cudaChannelFormatKindUnsignedBlockCompressed2SRGB,
  cudaChannelFormatKindUnsignedBlockCompressed3, cudaChannelFormatKindUnsignedBlockCompressed3SRGB,
  cudaChannelFormatKindUnsignedBlockCompressed4, cudaChannelFormatKindSignedBlockCompressed4,
  cudaChannelFormatKindUnsignedBlockCompressed5, cudaChannelFormatKindSignedBlockCompressed5,
  cudaChannelFormatKindUnsignedBlockCompressed6H, cudaChannelFormatKindSignedBlockCompressed6H,
  cudaChannelFormatKindUnsignedBlockCompressed7, cudaChannelFormatKindUnsignedBlockCompressed7SRGB,
  cudaChannelFormatKindUnsignedNormalized1010102 };
struct cudaChannelFormatDesc { int x; int y; int z; int w; enum cudaChannelFormatKind f; };
struct cudaArray;
using cudaArray_t = struct cudaArray *;
using cudaArray_const_t = const struct cudaArray *;
struct cudaArray;
struct cudaMipmappedArray;
using cudaMipmappedArray_t = struct cudaMipmappedArray *;
using cudaMipmappedArray_const_t = const struct cudaMipmappedArray *;
struct cudaMipmappedArray;
struct cudaArraySparseProperties { struct  { unsigned int width; unsigned int height; unsigned int
  depth; } tileExtent; unsigned int miptailFirstLevel; unsigned long long miptailSize; unsigned int
  flags; unsigned int reserved[4]; };
struct cudaArrayMemoryRequirements { size_t size; size_t alignment; unsigned int reserved[4]; };
enum cudaMemoryType { cudaMemoryTypeUnregistered, cudaMemoryTypeHost, cudaMemoryTypeDevice,
  cudaMemoryTypeManaged };
enum cudaMemcpyKind { cudaMemcpyHostToHost, cudaMemcpyHostToDevice, cudaMemcpyDeviceToHost,
  cudaMemcpyDeviceToDevice, cudaMemcpyDefault };
struct cudaPitchedPtr { void * ptr; size_t pitch; size_t xsize; size_t ysize; };
struct cudaExtent { size_t width; size_t height; size_t depth; };
struct cudaPos { size_t x; size_t y; size_t z; };
struct cudaMemcpy3DParms { cudaArray_t srcArray; struct cudaPos srcPos; struct cudaPitchedPtr
  srcPtr; cudaArray_t dstArray; struct cudaPos dstPos; struct cudaPitchedPtr dstPtr; struct
  cudaExtent extent; enum cudaMemcpyKind kind; };
struct cudaMemcpyNodeParams { int flags; int reserved[3]; struct cudaMemcpy3DParms copyParams; };
struct cudaMemcpy3DPeerParms { cudaArray_t srcArray; struct cudaPos srcPos; struct cudaPitchedPtr
  srcPtr; int srcDevice; cudaArray_t dstArray; struct cudaPos dstPos; struct cudaPitchedPtr dstPtr;
  int dstDevice; struct cudaExtent extent; };
struct cudaMemsetParams { void * dst; size_t pitch; unsigned int value; unsigned int elementSize;
  size_t width; size_t height; };
struct cudaMemsetParamsV2 { void * dst; size_t pitch; unsigned int value; unsigned int elementSize;
  size_t width; size_t height; };
enum cudaAccessProperty { cudaAccessPropertyNormal, cudaAccessPropertyStreaming,
  cudaAccessPropertyPersisting };
struct cudaAccessPolicyWindow { void * base_ptr; size_t num_bytes; float hitRatio; enum
  cudaAccessProperty hitProp; enum cudaAccessProperty missProp; };
using cudaHostFn_t = void (*)(void *);
struct cudaHostNodeParams { cudaHostFn_t fn; void * userData; };
struct cudaHostNodeParamsV2 { cudaHostFn_t fn; void * userData; };
enum cudaStreamCaptureStatus { cudaStreamCaptureStatusNone, cudaStreamCaptureStatusActive,
  cudaStreamCaptureStatusInvalidated };
enum cudaStreamCaptureMode { cudaStreamCaptureModeGlobal, cudaStreamCaptureModeThreadLocal,
  cudaStreamCaptureModeRelaxed };
enum cudaSynchronizationPolicy { cudaSyncPolicyAuto=1, cudaSyncPolicySpin, cudaSyncPolicyYield,
  cudaSyncPolicyBlockingSync };
enum cudaClusterSchedulingPolicy { cudaClusterSchedulingPolicyDefault,
  cudaClusterSchedulingPolicySpread, cudaClusterSchedulingPolicyLoadBalancing };
enum cudaStreamUpdateCaptureDependenciesFlags { cudaStreamAddCaptureDependencies,
  cudaStreamSetCaptureDependencies };
enum cudaUserObjectFlags { cudaUserObjectNoDestructorSync=1 };
enum cudaUserObjectRetainFlags { cudaGraphUserObjectMove=1 };
struct cudaGraphicsResource;
enum cudaGraphicsRegisterFlags { cudaGraphicsRegisterFlagsNone, cudaGraphicsRegisterFlagsReadOnly,
  cudaGraphicsRegisterFlagsWriteDiscard, cudaGraphicsRegisterFlagsSurfaceLoadStore=4,
  cudaGraphicsRegisterFlagsTextureGather=8 };
enum cudaGraphicsMapFlags { cudaGraphicsMapFlagsNone, cudaGraphicsMapFlagsReadOnly,
  cudaGraphicsMapFlagsWriteDiscard };
enum cudaGraphicsCubeFace { cudaGraphicsCubeFacePositiveX, cudaGraphicsCubeFaceNegativeX,
  cudaGraphicsCubeFacePositiveY, cudaGraphicsCubeFaceNegativeY, cudaGraphicsCubeFacePositiveZ,
  cudaGraphicsCubeFaceNegativeZ };
enum cudaResourceType { cudaResourceTypeArray, cudaResourceTypeMipmappedArray,
  cudaResourceTypeLinear, cudaResourceTypePitch2D };
enum cudaResourceViewFormat { cudaResViewFormatNone, cudaResViewFormatUnsignedChar1,
  cudaResViewFormatUnsignedChar2, cudaResViewFormatUnsignedChar4, cudaResViewFormatSignedChar1,
  cudaResViewFormatSignedChar2, cudaResViewFormatSignedChar4, cudaResViewFormatUnsignedShort1,
  cudaResViewFormatUnsignedShort2, cudaResViewFormatUnsignedShort4, cudaResViewFormatSignedShort1,
  cudaResViewFormatSignedShort2, cudaResViewFormatSignedShort4, cudaResViewFormatUnsignedInt1,
  cudaResViewFormatUnsignedInt2, cudaResViewFormatUnsignedInt4, cudaResViewFormatSignedInt1,
  cudaResViewFormatSignedInt2, cudaResViewFormatSignedInt4, cudaResViewFormatHalf1,
  cudaResViewFormatHalf2, cudaResViewFormatHalf4, cudaResViewFormatFloat1, cudaResViewFormatFloat2,
  cudaResViewFormatFloat4, cudaResViewFormatUnsignedBlockCompressed1,
  cudaResViewFormatUnsignedBlockCompressed2, cudaResViewFormatUnsignedBlockCompressed3,
  cudaResViewFormatUnsignedBlockCompressed4, cudaResViewFormatSignedBlockCompressed4,
  cudaResViewFormatUnsignedBlockCompressed5, cudaResViewFormatSignedBlockCompressed5,
  cudaResViewFormatUnsignedBlockCompressed6H, cudaResViewFormatSignedBlockCompressed6H,
  cudaResViewFormatUnsignedBlockCompressed7 };
struct cudaResourceDesc { enum cudaResourceType resType; union  { struct  { cudaArray_t array; }
  array; struct  { cudaMipmappedArray_t mipmap; } mipmap; struct  { void * devPtr; struct
  cudaChannelFormatDesc desc; size_t sizeInBytes; } linear; struct  { void * devPtr; struct
  cudaChannelFormatDesc desc; size_t width; size_t height; size_t pitchInBytes; } pitch2D; struct  {
  int reserved[32]; } reserved; } res; unsigned int flags; };
struct cudaResourceViewDesc { enum cudaResourceViewFormat format; size_t width; size_t height;
  size_t depth; unsigned int firstMipmapLevel; unsigned int lastMipmapLevel; unsigned int
  firstLayer; unsigned int lastLayer; unsigned int reserved[16]; };
struct cudaPointerAttributes { enum cudaMemoryType type; int device; void * devicePointer; void *
  hostPointer; long reserved[8]; };
struct cudaFuncAttributes { size_t sharedSizeBytes; size_t constSizeBytes; size_t localSizeBytes;
  int maxThreadsPerBlock; int numRegs; int ptxVersion; int binaryVersion; int cacheModeCA; int
  maxDynamicSharedSizeBytes; int preferredShmemCarveout; int clusterDimMustBeSet; int
  requiredClusterWidth; int requiredClusterHeight; int requiredClusterDepth; int
  clusterSchedulingPolicyPreference; int nonPortableClusterSizeAllowed; int reserved[16]; };
enum cudaFuncAttribute { cudaFuncAttributeMaxDynamicSharedMemorySize=8,
  cudaFuncAttributePreferredSharedMemoryCarveout, cudaFuncAttributeClusterDimMustBeSet,
  cudaFuncAttributeRequiredClusterWidth, cudaFuncAttributeRequiredClusterHeight,
  cudaFuncAttributeRequiredClusterDepth, cudaFuncAttributeNonPortableClusterSizeAllowed,
  cudaFuncAttributeClusterSchedulingPolicyPreference, cudaFuncAttributeMax };
enum cudaFuncCache { cudaFuncCachePreferNone, cudaFuncCachePreferShared, cudaFuncCachePreferL1,
  cudaFuncCachePreferEqual };
enum cudaSharedMemConfig { cudaSharedMemBankSizeDefault, cudaSharedMemBankSizeFourByte,
  cudaSharedMemBankSizeEightByte };
enum cudaSharedCarveout { cudaSharedmemCarveoutDefault=-1, cudaSharedmemCarveoutMaxShared=100,
  cudaSharedmemCarveoutMaxL1=0 };
enum cudaComputeMode { cudaComputeModeDefault, cudaComputeModeExclusive, cudaComputeModeProhibited,
  cudaComputeModeExclusiveProcess };
enum cudaLimit { cudaLimitStackSize, cudaLimitPrintfFifoSize, cudaLimitMallocHeapSize,
  cudaLimitDevRuntimeSyncDepth, cudaLimitDevRuntimePendingLaunchCount,
  cudaLimitMaxL2FetchGranularity, cudaLimitPersistingL2CacheSize };
enum cudaMemoryAdvise { cudaMemAdviseSetReadMostly=1, cudaMemAdviseUnsetReadMostly,
  cudaMemAdviseSetPreferredLocation, cudaMemAdviseUnsetPreferredLocation,
  cudaMemAdviseSetAccessedBy, cudaMemAdviseUnsetAccessedBy };
enum cudaMemRangeAttribute { cudaMemRangeAttributeReadMostly=1,
  cudaMemRangeAttributePreferredLocation, cudaMemRangeAttributeAccessedBy,
  cudaMemRangeAttributeLastPrefetchLocation, cudaMemRangeAttributePreferredLocationType,
  cudaMemRangeAttributePreferredLocationId, cudaMemRangeAttributeLastPrefetchLocationType,
  cudaMemRangeAttributeLastPrefetchLocationId };
enum cudaFlushGPUDirectRDMAWritesOptions { cudaFlushGPUDirectRDMAWritesOptionHost=1,
  cudaFlushGPUDirectRDMAWritesOptionMemOps };
enum cudaGPUDirectRDMAWritesOrdering { cudaGPUDirectRDMAWritesOrderingNone,
  cudaGPUDirectRDMAWritesOrderingOwner=100, cudaGPUDirectRDMAWritesOrderingAllDevices=200 };
enum cudaFlushGPUDirectRDMAWritesScope { cudaFlushGPUDirectRDMAWritesToOwner=100,
  cudaFlushGPUDirectRDMAWritesToAllDevices=200 };
enum cudaFlushGPUDirectRDMAWritesTarget { cudaFlushGPUDirectRDMAWritesTargetCurrentDevice };
enum cudaDeviceAttr { cudaDevAttrMaxThreadsPerBlock=1, cudaDevAttrMaxBlockDimX,
  cudaDevAttrMaxBlockDimY, cudaDevAttrMaxBlockDimZ, cudaDevAttrMaxGridDimX, cudaDevAttrMaxGridDimY,
  cudaDevAttrMaxGridDimZ, cudaDevAttrMaxSharedMemoryPerBlock, cudaDevAttrTotalConstantMemory,
  cudaDevAttrWarpSize, cudaDevAttrMaxPitch, cudaDevAttrMaxRegistersPerBlock, cudaDevAttrClockRate,
  cudaDevAttrTextureAlignment, cudaDevAttrGpuOverlap, cudaDevAttrMultiProcessorCount,
  cudaDevAttrKernelExecTimeout, cudaDevAttrIntegrated, cudaDevAttrCanMapHostMemory,
  cudaDevAttrComputeMode, cudaDevAttrMaxTexture1DWidth, cudaDevAttrMaxTexture2DWidth,
  cudaDevAttrMaxTexture2DHeight, cudaDevAttrMaxTexture3DWidth, cudaDevAttrMaxTexture3DHeight,
  cudaDevAttrMaxTexture3DDepth, cudaDevAttrMaxTexture2DLayeredWidth,
  cudaDevAttrMaxTexture2DLayeredHeight, cudaDevAttrMaxTexture2DLayeredLayers,
  cudaDevAttrSurfaceAlignment, cudaDevAttrConcurrentKernels, cudaDevAttrEccEnabled,
  cudaDevAttrPciBusId, cudaDevAttrPciDeviceId, cudaDevAttrTccDriver, cudaDevAttrMemoryClockRate,
  cudaDevAttrGlobalMemoryBusWidth, cudaDevAttrL2CacheSize, cudaDevAttrMaxThreadsPerMultiProcessor,
  cudaDevAttrAsyncEngineCount, cudaDevAttrUnifiedAddressing, cudaDevAttrMaxTexture1DLayeredWidth,
  cudaDevAttrMaxTexture1DLayeredLayers, cudaDevAttrMaxTexture2DGatherWidth=45,
  cudaDevAttrMaxTexture2DGatherHeight, cudaDevAttrMaxTexture3DWidthAlt,
  cudaDevAttrMaxTexture3DHeightAlt, cudaDevAttrMaxTexture3DDepthAlt, cudaDevAttrPciDomainId,
  cudaDevAttrTexturePitchAlignment, cudaDevAttrMaxTextureCubemapWidth,
  cudaDevAttrMaxTextureCubemapLayeredWidth, cudaDevAttrMaxTextureCubemapLayeredLayers,
  cudaDevAttrMaxSurface1DWidth, cudaDevAttrMaxSurface2DWidth, cudaDevAttrMaxSurface2DHeight,
  cudaDevAttrMaxSurface3DWidth, cudaDevAttrMaxSurface3DHeight, cudaDevAttrMaxSurface3DDepth,
  cudaDevAttrMaxSurface1DLayeredWidth, cudaDevAttrMaxSurface1DLayeredLayers,
  cudaDevAttrMaxSurface2DLayeredWidth, cudaDevAttrMaxSurface2DLayeredHeight,
  cudaDevAttrMaxSurface2DLayeredLayers, cudaDevAttrMaxSurfaceCubemapWidth,
  cudaDevAttrMaxSurfaceCubemapLayeredWidth, cudaDevAttrMaxSurfaceCubemapLayeredLayers,
  cudaDevAttrMaxTexture1DLinearWidth, cudaDevAttrMaxTexture2DLinearWidth,
  cudaDevAttrMaxTexture2DLinearHeight, cudaDevAttrMaxTexture2DLinearPitch,
  cudaDevAttrMaxTexture2DMipmappedWidth, cudaDevAttrMaxTexture2DMipmappedHeight,
  cudaDevAttrComputeCapabilityMajor, cudaDevAttrComputeCapabilityMinor,
  cudaDevAttrMaxTexture1DMipmappedWidth, cudaDevAttrStreamPrioritiesSupported,
  cudaDevAttrGlobalL1CacheSupported, cudaDevAttrLocalL1CacheSupported,
  cudaDevAttrMaxSharedMemoryPerMultiprocessor, cudaDevAttrMaxRegistersPerMultiprocessor,
  cudaDevAttrManagedMemory, cudaDevAttrIsMultiGpuBoard, cudaDevAttrMultiGpuBoardGroupID,
  cudaDevAttrHostNativeAtomicSupported, cudaDevAttrSingleToDoublePrecisionPerfRatio,
  cudaDevAttrPageableMemoryAccess, cudaDevAttrConcurrentManagedAccess,
  cudaDevAttrComputePreemptionSupported, cudaDevAttrCanUseHostPointerForRegisteredMem,
  cudaDevAttrReserved92, cudaDevAttrReserved93, cudaDevAttrReserved94, cudaDevAttrCooperativeLaunch,
  cudaDevAttrReserved96, cudaDevAttrMaxSharedMemoryPerBlockOptin, cudaDevAttrCanFlushRemoteWrites,
  cudaDevAttrHostRegisterSupported, cudaDevAttrPageableMemoryAccessUsesHostPageTables,
  cudaDevAttrDirectManagedMemAccessFromHost, cudaDevAttrMaxBlocksPerMultiprocessor=106,
  cudaDevAttrMaxPersistingL2CacheSize=108, cudaDevAttrMaxAccessPolicyWindowSize,
  cudaDevAttrReservedSharedMemoryPerBlock=111, cudaDevAttrSparseCudaArraySupported,
  cudaDevAttrHostRegisterReadOnlySupported, cudaDevAttrTimelineSemaphoreInteropSupported,
  cudaDevAttrMemoryPoolsSupported, cudaDevAttrGPUDirectRDMASupported,
  cudaDevAttrGPUDirectRDMAFlushWritesOptions, cudaDevAttrGPUDirectRDMAWritesOrdering,
  cudaDevAttrMemoryPoolSupportedHandleTypes, cudaDevAttrClusterLaunch,
  cudaDevAttrDeferredMappingCudaArraySupported, cudaDevAttrReserved122, cudaDevAttrReserved123,
  cudaDevAttrReserved124, cudaDevAttrIpcEventSupport, cudaDevAttrMemSyncDomainCount,
  cudaDevAttrReserved127, cudaDevAttrReserved128, cudaDevAttrReserved129, cudaDevAttrNumaConfig,
  cudaDevAttrNumaId, cudaDevAttrReserved132, cudaDevAttrMpsEnabled, cudaDevAttrHostNumaId,
  cudaDevAttrD3D12CigSupported, cudaDevAttrVulkanCigSupported=138, cudaDevAttrGpuPciDeviceId,
  cudaDevAttrGpuPciSubsystemId, cudaDevAttrReserved141, cudaDevAttrHostNumaMemoryPoolsSupported,
  cudaDevAttrHostNumaMultinodeIpcSupported, cudaDevAttrHostMemoryPoolsSupported,
  cudaDevAttrReserved145, cudaDevAttrOnlyPartialHostNativeAtomicSupported=147, cudaDevAttrMax };
enum cudaMemPoolAttr { cudaMemPoolReuseFollowEventDependencies=1,
  cudaMemPoolReuseAllowOpportunistic, cudaMemPoolReuseAllowInternalDependencies,
  cudaMemPoolAttrReleaseThreshold, cudaMemPoolAttrReservedMemCurrent,
  cudaMemPoolAttrReservedMemHigh, cudaMemPoolAttrUsedMemCurrent, cudaMemPoolAttrUsedMemHigh };
enum cudaMemLocationType { cudaMemLocationTypeInvalid, cudaMemLocationTypeNone=0,
  cudaMemLocationTypeDevice, cudaMemLocationTypeHost, cudaMemLocationTypeHostNuma,
  cudaMemLocationTypeHostNumaCurrent };
struct cudaMemLocation { enum cudaMemLocationType type; int id; };
enum cudaMemAccessFlags { cudaMemAccessFlagsProtNone, cudaMemAccessFlagsProtRead,
  cudaMemAccessFlagsProtReadWrite=3 };
struct cudaMemAccessDesc { struct cudaMemLocation location; enum cudaMemAccessFlags flags; };
enum cudaMemAllocationType { cudaMemAllocationTypeInvalid, cudaMemAllocationTypePinned,
  cudaMemAllocationTypeManaged, cudaMemAllocationTypeMax=2147483647 };
enum cudaMemAllocationHandleType { cudaMemHandleTypeNone, cudaMemHandleTypePosixFileDescriptor,
  cudaMemHandleTypeWin32, cudaMemHandleTypeWin32Kmt=4, cudaMemHandleTypeFabric=8 };
struct cudaMemPoolProps { enum cudaMemAllocationType allocType; enum cudaMemAllocationHandleType
  handleTypes; struct cudaMemLocation location; void * win32SecurityAttributes; size_t maxSize;
  unsigned short usage; unsigned char reserved[54]; };
struct cudaMemPoolPtrExportData { unsigned char reserved[64]; };
struct cudaMemAllocNodeParams { struct cudaMemPoolProps poolProps; const struct cudaMemAccessDesc *
  accessDescs; size_t accessDescCount; size_t bytesize; void * dptr; };
struct cudaMemAllocNodeParamsV2 { struct cudaMemPoolProps poolProps; const struct cudaMemAccessDesc
  * accessDescs; size_t accessDescCount; size_t bytesize; void * dptr; };
struct cudaMemFreeNodeParams { void * dptr; };
enum cudaGraphMemAttributeType { cudaGraphMemAttrUsedMemCurrent, cudaGraphMemAttrUsedMemHigh,
  cudaGraphMemAttrReservedMemCurrent, cudaGraphMemAttrReservedMemHigh };
enum cudaMemcpyFlags { cudaMemcpyFlagDefault, cudaMemcpyFlagPreferOverlapWithCompute };
enum cudaMemcpySrcAccessOrder { cudaMemcpySrcAccessOrderInvalid, cudaMemcpySrcAccessOrderStream,
  cudaMemcpySrcAccessOrderDuringApiCall, cudaMemcpySrcAccessOrderAny,
  cudaMemcpySrcAccessOrderMax=2147483647 };
struct cudaMemcpyAttributes { enum cudaMemcpySrcAccessOrder srcAccessOrder; struct cudaMemLocation
  srcLocHint; struct cudaMemLocation dstLocHint; unsigned int flags; };
enum cudaMemcpy3DOperandType { cudaMemcpyOperandTypePointer=1, cudaMemcpyOperandTypeArray,
  cudaMemcpyOperandTypeMax=2147483647 };
struct cudaOffset3D { size_t x; size_t y; size_t z; };
struct cudaMemcpy3DOperand { enum cudaMemcpy3DOperandType type; union  { struct  { void * ptr;
  size_t rowLength; size_t layerHeight; struct cudaMemLocation locHint; } ptr; struct  { cudaArray_t
  array; struct cudaOffset3D offset; } array; } op; };
struct cudaMemcpy3DBatchOp { struct cudaMemcpy3DOperand src; struct cudaMemcpy3DOperand dst; struct
  cudaExtent extent; enum cudaMemcpySrcAccessOrder srcAccessOrder; unsigned int flags; };
enum cudaDeviceP2PAttr { cudaDevP2PAttrPerformanceRank=1, cudaDevP2PAttrAccessSupported,
  cudaDevP2PAttrNativeAtomicSupported, cudaDevP2PAttrCudaArrayAccessSupported,
  cudaDevP2PAttrOnlyPartialNativeAtomicSupported };
enum cudaAtomicOperation { cudaAtomicOperationIntegerAdd, cudaAtomicOperationIntegerMin,
  cudaAtomicOperationIntegerMax, cudaAtomicOperationIntegerIncrement,
  cudaAtomicOperationIntegerDecrement, cudaAtomicOperationAnd, cudaAtomicOperationOr,
  cudaAtomicOperationXOR, cudaAtomicOperationExchange, cudaAtomicOperationCAS,
  cudaAtomicOperationFloatAdd, cudaAtomicOperationFloatMin, cudaAtomicOperationFloatMax };
enum cudaAtomicOperationCapability { cudaAtomicCapabilitySigned=1, cudaAtomicCapabilityUnsigned,
  cudaAtomicCapabilityReduction=4, cudaAtomicCapabilityScalar32=8, cudaAtomicCapabilityScalar64=16,
  cudaAtomicCapabilityScalar128=32, cudaAtomicCapabilityVector32x4=64 };
struct CUuuid_st { char bytes[16]; };
using CUuuid = CUuuid_st;
using cudaUUID_t = CUuuid_st;
struct cudaDeviceProp { char name[256]; cudaUUID_t uuid; char luid[8]; unsigned int
  luidDeviceNodeMask; size_t totalGlobalMem; size_t sharedMemPerBlock; int regsPerBlock; int
  warpSize; size_t memPitch; int maxThreadsPerBlock; int maxThreadsDim[3]; int maxGridSize[3];
  size_t totalConstMem; int major; int minor; size_t textureAlignment; size_t texturePitchAlignment;
  int multiProcessorCount; int integrated; int canMapHostMemory; int maxTexture1D; int
  maxTexture1DMipmap; int maxTexture2D[2]; int maxTexture2DMipmap[2]; int maxTexture2DLinear[3]; int
  maxTexture2DGather[2]; int maxTexture3D[3]; int maxTexture3DAlt[3]; int maxTextureCubemap; int
  maxTexture1DLayered[2]; int maxTexture2DLayered[3]; int maxTextureCubemapLayered[2]; int
  maxSurface1D; int maxSurface2D[2]; int maxSurface3D[3]; int maxSurface1DLayered[2]; int
  maxSurface2DLayered[3]; int maxSurfaceCubemap; int maxSurfaceCubemapLayered[2]; size_t
  surfaceAlignment; int concurrentKernels; int ECCEnabled; int pciBusID; int pciDeviceID; int
  pciDomainID; int tccDriver; int asyncEngineCount; int unifiedAddressing; int memoryBusWidth; int
  l2CacheSize; int persistingL2CacheMaxSize; int maxThreadsPerMultiProcessor; int
  streamPrioritiesSupported; int globalL1CacheSupported; int localL1CacheSupported; size_t
  sharedMemPerMultiprocessor; int regsPerMultiprocessor; int managedMemory; int isMultiGpuBoard; int
  multiGpuBoardGroupID; int hostNativeAtomicSupported; int pageableMemoryAccess; int
  concurrentManagedAccess; int computePreemptionSupported; int canUseHostPointerForRegisteredMem;
  int cooperativeLaunch; size_t sharedMemPerBlockOptin; int pageableMemoryAccessUsesHostPageTables;
  int directManagedMemAccessFromHost; int maxBlocksPerMultiProcessor; int accessPolicyMaxWindowSize;
  size_t reservedSharedMemPerBlock; int hostRegisterSupported; int sparseCudaArraySupported; int
  hostRegisterReadOnlySupported; int timelineSemaphoreInteropSupported; int memoryPoolsSupported;
  int gpuDirectRDMASupported; unsigned int gpuDirectRDMAFlushWritesOptions; int
  gpuDirectRDMAWritesOrdering; unsigned int memoryPoolSupportedHandleTypes; int
  deferredMappingCudaArraySupported; int ipcEventSupported; int clusterLaunch; int
  unifiedFunctionPointers; int deviceNumaConfig; int deviceNumaId; int mpsEnabled; int hostNumaId;
  unsigned int gpuPciDeviceID; unsigned int gpuPciSubsystemID; int hostNumaMultinodeIpcSupported;
  int reserved[56]; int clockRate; int memoryClockRate; int computeMode; int deviceOverlap; int
  kernelExecTimeoutEnabled; int cooperativeMultiDeviceLaunch;};
struct cudaIpcEventHandle_st { char reserved[64]; };
using cudaIpcEventHandle_t = cudaIpcEventHandle_st;
struct cudaIpcMemHandle_st { char reserved[64]; };
using cudaIpcMemHandle_t = cudaIpcMemHandle_st;
struct cudaMemFabricHandle_st { char reserved[64]; };
using cudaMemFabricHandle_t = cudaMemFabricHandle_st;
enum cudaExternalMemoryHandleType { cudaExternalMemoryHandleTypeOpaqueFd=1,
  cudaExternalMemoryHandleTypeOpaqueWin32, cudaExternalMemoryHandleTypeOpaqueWin32Kmt,
  cudaExternalMemoryHandleTypeD3D12Heap, cudaExternalMemoryHandleTypeD3D12Resource,
  cudaExternalMemoryHandleTypeD3D11Resource, cudaExternalMemoryHandleTypeD3D11ResourceKmt,
  cudaExternalMemoryHandleTypeNvSciBuf };
struct cudaExternalMemoryHandleDesc { enum cudaExternalMemoryHandleType type; union  { int fd;
  struct  { void * handle; const void * name; } win32; const void * nvSciBufObject; } handle;
  unsigned long long size; unsigned int flags; unsigned int reserved[16]; };
struct cudaExternalMemoryBufferDesc { unsigned long long offset; unsigned long long size; unsigned
  int flags; unsigned int reserved[16]; };
struct cudaExternalMemoryMipmappedArrayDesc { unsigned long long offset; struct
  cudaChannelFormatDesc formatDesc; struct cudaExtent extent; unsigned int flags; unsigned int
  numLevels; unsigned int reserved[16]; };
enum cudaExternalSemaphoreHandleType { cudaExternalSemaphoreHandleTypeOpaqueFd=1,
  cudaExternalSemaphoreHandleTypeOpaqueWin32, cudaExternalSemaphoreHandleTypeOpaqueWin32Kmt,
  cudaExternalSemaphoreHandleTypeD3D12Fence, cudaExternalSemaphoreHandleTypeD3D11Fence,
  cudaExternalSemaphoreHandleTypeNvSciSync, cudaExternalSemaphoreHandleTypeKeyedMutex,
  cudaExternalSemaphoreHandleTypeKeyedMutexKmt, cudaExternalSemaphoreHandleTypeTimelineSemaphoreFd,
  cudaExternalSemaphoreHandleTypeTimelineSemaphoreWin32 };
struct cudaExternalSemaphoreHandleDesc { enum cudaExternalSemaphoreHandleType type; union  { int fd;
  struct  { void * handle; const void * name; } win32; const void * nvSciSyncObj; } handle; unsigned
  int flags; unsigned int reserved[16]; };
struct cudaExternalSemaphoreSignalParams { struct  { struct  { unsigned long long value; } fence;
  union  { void * fence; unsigned long long reserved; } nvSciSync; struct  { unsigned long long key;
  } keyedMutex; unsigned int reserved[12]; } params; unsigned int flags; unsigned int reserved[16];
  };
struct cudaExternalSemaphoreWaitParams { struct  { struct  { unsigned long long value; } fence;
  union  { void * fence; unsigned long long reserved; } nvSciSync; struct  { unsigned long long key;
  unsigned int timeoutMs; } keyedMutex; unsigned int reserved[10]; } params; unsigned int flags;
  unsigned int reserved[16]; };
using cudaError_t = cudaError;
struct CUstream_st;
using cudaStream_t = struct CUstream_st *;
struct CUevent_st;
using cudaEvent_t = struct CUevent_st *;
using cudaGraphicsResource_t = struct cudaGraphicsResource *;
struct CUexternalMemory_st;
using cudaExternalMemory_t = struct CUexternalMemory_st *;
struct CUexternalSemaphore_st;
using cudaExternalSemaphore_t = struct CUexternalSemaphore_st *;
struct CUgraph_st;
using cudaGraph_t = struct CUgraph_st *;
struct CUgraphNode_st;
using cudaGraphNode_t = struct CUgraphNode_st *;
struct CUuserObject_st;
using cudaUserObject_t = struct CUuserObject_st *;
using cudaGraphConditionalHandle = unsigned long long;
struct CUfunc_st;
using cudaFunction_t = struct CUfunc_st *;
struct CUkern_st;
using cudaKernel_t = struct CUkern_st *;
enum cudaJitOption { cudaJitMaxRegisters, cudaJitThreadsPerBlock, cudaJitWallTime,
  cudaJitInfoLogBuffer, cudaJitInfoLogBufferSizeBytes, cudaJitErrorLogBuffer,
  cudaJitErrorLogBufferSizeBytes, cudaJitOptimizationLevel, cudaJitFallbackStrategy=10,
  cudaJitGenerateDebugInfo, cudaJitLogVerbose, cudaJitGenerateLineInfo, cudaJitCacheMode,
  cudaJitPositionIndependentCode=30, cudaJitMinCtaPerSm, cudaJitMaxThreadsPerBlock,
  cudaJitOverrideDirectiveValues };
enum cudaLibraryOption { cudaLibraryHostUniversalFunctionAndDataTable, cudaLibraryBinaryIsPreserved
  };
struct cudalibraryHostUniversalFunctionAndDataTable { void * functionTable; size_t
  functionWindowSize; void * dataTable; size_t dataWindowSize; };
enum cudaJit_CacheMode { cudaJitCacheOptionNone, cudaJitCacheOptionCG, cudaJitCacheOptionCA };
enum cudaJit_Fallback { cudaPreferPtx, cudaPreferBinary };
struct CUlib_st;
using cudaLibrary_t = struct CUlib_st *;
struct CUmemPoolHandle_st;
using cudaMemPool_t = struct CUmemPoolHandle_st *;
enum cudaCGScope { cudaCGScopeInvalid, cudaCGScopeGrid, cudaCGScopeReserved };
struct cudaKernelNodeParams { void * func; dim3 gridDim; dim3 blockDim; unsigned int sharedMemBytes;
  void ** kernelParams; void ** extra; };
struct cudaKernelNodeParamsV2 { void * func; dim3 gridDim; dim3 blockDim; unsigned int
  sharedMemBytes; void ** kernelParams; void ** extra; };
struct cudaExternalSemaphoreSignalNodeParams { cudaExternalSemaphore_t * extSemArray; const struct
  cudaExternalSemaphoreSignalParams * paramsArray; unsigned int numExtSems; };
struct cudaExternalSemaphoreSignalNodeParamsV2 { cudaExternalSemaphore_t * extSemArray; const struct
  cudaExternalSemaphoreSignalParams * paramsArray; unsigned int numExtSems; };
struct cudaExternalSemaphoreWaitNodeParams { cudaExternalSemaphore_t * extSemArray; const struct
  cudaExternalSemaphoreWaitParams * paramsArray; unsigned int numExtSems; };
struct cudaExternalSemaphoreWaitNodeParamsV2 { cudaExternalSemaphore_t * extSemArray; const struct
  cudaExternalSemaphoreWaitParams * paramsArray; unsigned int numExtSems; };
enum cudaGraphConditionalHandleFlags { cudaGraphCondAssignDefault=1 };
enum cudaGraphConditionalNodeType { cudaGraphCondTypeIf, cudaGraphCondTypeWhile,
  cudaGraphCondTypeSwitch };
struct cudaConditionalNodeParams { cudaGraphConditionalHandle handle; enum
  cudaGraphConditionalNodeType type; unsigned int size; cudaGraph_t * phGraph_out; };
enum cudaGraphNodeType { cudaGraphNodeTypeKernel, cudaGraphNodeTypeMemcpy, cudaGraphNodeTypeMemset,
  cudaGraphNodeTypeHost, cudaGraphNodeTypeGraph, cudaGraphNodeTypeEmpty, cudaGraphNodeTypeWaitEvent,
  cudaGraphNodeTypeEventRecord, cudaGraphNodeTypeExtSemaphoreSignal,
  cudaGraphNodeTypeExtSemaphoreWait, cudaGraphNodeTypeMemAlloc, cudaGraphNodeTypeMemFree,
  cudaGraphNodeTypeConditional=13, cudaGraphNodeTypeCount };
enum cudaGraphChildGraphNodeOwnership { cudaGraphChildGraphOwnershipClone,
  cudaGraphChildGraphOwnershipMove };
struct cudaChildGraphNodeParams { cudaGraph_t graph; enum cudaGraphChildGraphNodeOwnership
  ownership; };
struct cudaEventRecordNodeParams { cudaEvent_t event; };
struct cudaEventWaitNodeParams { cudaEvent_t event; };
struct cudaGraphNodeParams { enum cudaGraphNodeType type; int reserved0[3]; union  { long long
  reserved1[29]; struct cudaKernelNodeParamsV2 kernel; struct cudaMemcpyNodeParams memcpy; struct
  cudaMemsetParamsV2 memset; struct cudaHostNodeParamsV2 host; struct cudaChildGraphNodeParams
  graph; struct cudaEventWaitNodeParams eventWait; struct cudaEventRecordNodeParams eventRecord;
  struct cudaExternalSemaphoreSignalNodeParamsV2 extSemSignal; struct
  cudaExternalSemaphoreWaitNodeParamsV2 extSemWait; struct cudaMemAllocNodeParamsV2 alloc; struct
  cudaMemFreeNodeParams free; struct cudaConditionalNodeParams conditional; } ; long long reserved2;
  };
enum cudaGraphDependencyType_enum { cudaGraphDependencyTypeDefault,
  cudaGraphDependencyTypeProgrammatic };
using cudaGraphDependencyType = cudaGraphDependencyType_enum;
struct cudaGraphEdgeData_st { unsigned char from_port; unsigned char to_port; unsigned char type;
  unsigned char reserved[5]; };
using cudaGraphEdgeData = cudaGraphEdgeData_st;
struct CUgraphExec_st;
using cudaGraphExec_t = struct CUgraphExec_st *;
enum cudaGraphExecUpdateResult { cudaGraphExecUpdateSuccess, cudaGraphExecUpdateError,
  cudaGraphExecUpdateErrorTopologyChanged, cudaGraphExecUpdateErrorNodeTypeChanged,
  cudaGraphExecUpdateErrorFunctionChanged, cudaGraphExecUpdateErrorParametersChanged,
  cudaGraphExecUpdateErrorNotSupported, cudaGraphExecUpdateErrorUnsupportedFunctionChange,
  cudaGraphExecUpdateErrorAttributesChanged };
enum cudaGraphInstantiateResult { cudaGraphInstantiateSuccess, cudaGraphInstantiateError,
  cudaGraphInstantiateInvalidStructure, cudaGraphInstantiateNodeOperationNotSupported,
  cudaGraphInstantiateMultipleDevicesNotSupported, cudaGraphInstantiateConditionalHandleUnused };
struct cudaGraphInstantiateParams_st { unsigned long long flags; cudaStream_t uploadStream;
  cudaGraphNode_t errNode_out; cudaGraphInstantiateResult result_out; };
using cudaGraphInstantiateParams = cudaGraphInstantiateParams_st;
struct cudaGraphExecUpdateResultInfo_st { enum cudaGraphExecUpdateResult result; cudaGraphNode_t
  errorNode; cudaGraphNode_t errorFromNode; };
using cudaGraphExecUpdateResultInfo = cudaGraphExecUpdateResultInfo_st;
struct CUgraphDeviceUpdatableNode_st;
using cudaGraphDeviceNode_t = struct CUgraphDeviceUpdatableNode_st *;
enum cudaGraphKernelNodeField { cudaGraphKernelNodeFieldInvalid, cudaGraphKernelNodeFieldGridDim,
  cudaGraphKernelNodeFieldParam, cudaGraphKernelNodeFieldEnabled };
struct cudaGraphKernelNodeUpdate { cudaGraphDeviceNode_t node; enum cudaGraphKernelNodeField field;
  union  { dim3 gridDim; struct  { const void * pValue; size_t offset; size_t size; } param;
  unsigned int isEnabled; } updateData; };
enum cudaGetDriverEntryPointFlags { cudaEnableDefault, cudaEnableLegacyStream,
  cudaEnablePerThreadDefaultStream };
enum cudaDriverEntryPointQueryResult { cudaDriverEntryPointSuccess,
  cudaDriverEntryPointSymbolNotFound, cudaDriverEntryPointVersionNotSufficent };
enum cudaGraphDebugDotFlags { cudaGraphDebugDotFlagsVerbose=1,
  cudaGraphDebugDotFlagsKernelNodeParams=4, cudaGraphDebugDotFlagsMemcpyNodeParams=8,
  cudaGraphDebugDotFlagsMemsetNodeParams=16, cudaGraphDebugDotFlagsHostNodeParams=32,
  cudaGraphDebugDotFlagsEventNodeParams=64, cudaGraphDebugDotFlagsExtSemasSignalNodeParams=128,
  cudaGraphDebugDotFlagsExtSemasWaitNodeParams=256, cudaGraphDebugDotFlagsKernelNodeAttributes=512,
  cudaGraphDebugDotFlagsHandles=1024, cudaGraphDebugDotFlagsConditionalNodeParams=32768 };
enum cudaGraphInstantiateFlags { cudaGraphInstantiateFlagAutoFreeOnLaunch=1,
  cudaGraphInstantiateFlagUpload, cudaGraphInstantiateFlagDeviceLaunch=4,
  cudaGraphInstantiateFlagUseNodePriority=8 };
enum cudaLaunchMemSyncDomain { cudaLaunchMemSyncDomainDefault, cudaLaunchMemSyncDomainRemote };
struct cudaLaunchMemSyncDomainMap_st { unsigned char default_; unsigned char remote; };
using cudaLaunchMemSyncDomainMap = cudaLaunchMemSyncDomainMap_st;
enum cudaLaunchAttributeID { cudaLaunchAttributeIgnore, cudaLaunchAttributeAccessPolicyWindow,
  cudaLaunchAttributeCooperative, cudaLaunchAttributeSynchronizationPolicy,
  cudaLaunchAttributeClusterDimension, cudaLaunchAttributeClusterSchedulingPolicyPreference,
  cudaLaunchAttributeProgrammaticStreamSerialization, cudaLaunchAttributeProgrammaticEvent,
  cudaLaunchAttributePriority, cudaLaunchAttributeMemSyncDomainMap,
  cudaLaunchAttributeMemSyncDomain, cudaLaunchAttributePreferredClusterDimension,
  cudaLaunchAttributeLaunchCompletionEvent, cudaLaunchAttributeDeviceUpdatableKernelNode,
  cudaLaunchAttributePreferredSharedMemoryCarveout,
  cudaLaunchAttributeNvlinkUtilCentricScheduling=16 };
union cudaLaunchAttributeValue { char pad[64]; struct cudaAccessPolicyWindow accessPolicyWindow; int
  cooperative; enum cudaSynchronizationPolicy syncPolicy; struct  { unsigned int x; unsigned int y;
  unsigned int z; } clusterDim; enum cudaClusterSchedulingPolicy clusterSchedulingPolicyPreference;
  int programmaticStreamSerializationAllowed; struct  { cudaEvent_t event; int flags; int
  triggerAtBlockStart; } programmaticEvent; int priority; cudaLaunchMemSyncDomainMap
  memSyncDomainMap; cudaLaunchMemSyncDomain memSyncDomain; struct  { unsigned int x; unsigned int y;
  unsigned int z; } preferredClusterDim; struct  { cudaEvent_t event; int flags; }
  launchCompletionEvent; struct  { int deviceUpdatable; cudaGraphDeviceNode_t devNode; }
  deviceUpdatableKernelNode; unsigned int sharedMemCarveout; unsigned int
  nvlinkUtilCentricScheduling; };
struct cudaLaunchAttribute_st { cudaLaunchAttributeID id; char pad[4]; cudaLaunchAttributeValue val;
  };
using cudaLaunchAttribute = cudaLaunchAttribute_st;
struct cudaLaunchConfig_st { dim3 gridDim; dim3 blockDim; size_t dynamicSmemBytes; cudaStream_t
  stream; cudaLaunchAttribute * attrs; unsigned int numAttrs; };
using cudaLaunchConfig_t = cudaLaunchConfig_st;
enum cudaDeviceNumaConfig { cudaDeviceNumaConfigNone, cudaDeviceNumaConfigNumaNode };
struct cudaAsyncCallbackEntry;
using cudaAsyncCallbackHandle_t = struct cudaAsyncCallbackEntry *;
struct cudaAsyncCallbackEntry;
enum cudaAsyncNotificationType_enum { cudaAsyncNotificationTypeOverBudget=1 };
using cudaAsyncNotificationType = cudaAsyncNotificationType_enum;
struct cudaAsyncNotificationInfo { cudaAsyncNotificationType type; union  { struct  { unsigned long
  long bytesOverBudget; } overBudget; } info; };
using cudaAsyncNotificationInfo_t = cudaAsyncNotificationInfo;
using cudaAsyncCallback = void (*)(cudaAsyncNotificationInfo_t *, void *,
  cudaAsyncCallbackHandle_t);
enum CUDAlogLevel_enum { cudaLogLevelError, cudaLogLevelWarning };
using cudaLogLevel = CUDAlogLevel_enum;
struct CUlogsCallbackEntry_st;
using cudaLogsCallbackHandle = struct CUlogsCallbackEntry_st *;
using cudaLogIterator = unsigned int;
enum cudaSurfaceBoundaryMode { cudaBoundaryModeZero, cudaBoundaryModeClamp, cudaBoundaryModeTrap };
enum cudaSurfaceFormatMode { cudaFormatModeForced, cudaFormatModeAuto };
using cudaSurfaceObject_t = unsigned long long;
enum cudaTextureAddressMode { cudaAddressModeWrap, cudaAddressModeClamp, cudaAddressModeMirror,
  cudaAddressModeBorder };
enum cudaTextureFilterMode { cudaFilterModePoint, cudaFilterModeLinear };
enum cudaTextureReadMode { cudaReadModeElementType, cudaReadModeNormalizedFloat };
struct cudaTextureDesc { enum cudaTextureAddressMode addressMode[3]; enum cudaTextureFilterMode
  filterMode; enum cudaTextureReadMode readMode; int sRGB; float borderColor[4]; int
  normalizedCoords; unsigned int maxAnisotropy; enum cudaTextureFilterMode mipmapFilterMode; float
  mipmapLevelBias; float minMipmapLevelClamp; float maxMipmapLevelClamp; int
  disableTrilinearOptimization; int seamlessCubemap; };
using cudaTextureObject_t = unsigned long long;
enum cudaDataType_t { CUDA_R_16F=2, CUDA_C_16F=6, CUDA_R_16BF=14, CUDA_C_16BF, CUDA_R_32F=0,
  CUDA_C_32F=4, CUDA_R_64F=1, CUDA_C_64F=5, CUDA_R_4I=16, CUDA_C_4I, CUDA_R_4U, CUDA_C_4U,
  CUDA_R_8I=3, CUDA_C_8I=7, CUDA_R_8U, CUDA_C_8U, CUDA_R_16I=20, CUDA_C_16I, CUDA_R_16U, CUDA_C_16U,
  CUDA_R_32I=10, CUDA_C_32I, CUDA_R_32U, CUDA_C_32U, CUDA_R_64I=24, CUDA_C_64I, CUDA_R_64U,
  CUDA_C_64U, CUDA_R_8F_E4M3, CUDA_R_8F_UE4M3=28, CUDA_R_8F_E5M2, CUDA_R_8F_UE8M0, CUDA_R_6F_E2M3,
  CUDA_R_6F_E3M2, CUDA_R_4F_E2M1 };
using cudaDataType = cudaDataType_t;
enum cudaEmulationStrategy_t { CUDA_EMULATION_STRATEGY_DEFAULT, CUDA_EMULATION_STRATEGY_PERFORMANT,
  CUDA_EMULATION_STRATEGY_EAGER };
using cudaEmulationStrategy = cudaEmulationStrategy_t;
enum cudaEmulationMantissaControl_t { CUDA_EMULATION_MANTISSA_CONTROL_DYNAMIC,
  CUDA_EMULATION_MANTISSA_CONTROL_FIXED };
using cudaEmulationMantissaControl = cudaEmulationMantissaControl_t;
enum cudaEmulationSpecialValuesSupport_t { CUDA_EMULATION_SPECIAL_VALUES_SUPPORT_DEFAULT=65535,
  CUDA_EMULATION_SPECIAL_VALUES_SUPPORT_NONE=0, CUDA_EMULATION_SPECIAL_VALUES_SUPPORT_INFINITY,
  CUDA_EMULATION_SPECIAL_VALUES_SUPPORT_NAN };
using cudaEmulationSpecialValuesSupport = cudaEmulationSpecialValuesSupport_t;
enum libraryPropertyType_t { MAJOR_VERSION, MINOR_VERSION, PATCH_LEVEL };
using libraryPropertyType = libraryPropertyType_t;
using cudaStreamCallback_t = void (*)(cudaStream_t, cudaError_t, void *);
using cudaLogsCallback_t = void (*)(void *, cudaLogLevel, char *, size_t);
namespace gradrig::emulator {
GRADRIG_UNSUPPORTED(cudaError_t, cudaArrayGetInfo)
GRADRIG_UNSUPPORTED(cudaError_t, cudaArrayGetMemoryRequirements)
GRADRIG_UNSUPPORTED(cudaError_t, cudaArrayGetPlane)
GRADRIG_UNSUPPORTED(cudaError_t, cudaArrayGetSparseProperties)
GRADRIG_UNSUPPORTED(cudaError_t, cudaChooseDevice)
GRADRIG_UNSUPPORTED(cudaChannelFormatDesc, cudaCreateChannelDesc)
GRADRIG_UNSUPPORTED(cudaChannelFormatDesc, cudaCreateChannelDescHalf)
GRADRIG_UNSUPPORTED(cudaChannelFormatDesc, cudaCreateChannelDescHalf1)
GRADRIG_UNSUPPORTED(cudaChannelFormatDesc, cudaCreateChannelDescHalf2)
GRADRIG_UNSUPPORTED(cudaChannelFormatDesc, cudaCreateChannelDescHalf4)
GRADRIG_UNSUPPORTED(cudaChannelFormatDesc, cudaCreateChannelDescNV12)
GRADRIG_UNSUPPORTED(cudaError_t, cudaCreateSurfaceObject)
GRADRIG_UNSUPPORTED(cudaError_t, cudaCreateTextureObject)
GRADRIG_UNSUPPORTED(cudaError_t, cudaDestroyExternalMemory)
GRADRIG_UNSUPPORTED(cudaError_t, cudaDestroyExternalSemaphore)
GRADRIG_UNSUPPORTED(cudaError_t, cudaDestroySurfaceObject)
GRADRIG_UNSUPPORTED(cudaError_t, cudaDestroyTextureObject)
GRADRIG_UNSUPPORTED(cudaError_t, cudaDeviceFlushGPUDirectRDMAWrites)
GRADRIG_UNSUPPORTED(cudaError_t, cudaDeviceGetByPCIBusId)
GRADRIG_UNSUPPORTED(cudaError_t, cudaDeviceGetCacheConfig)
GRADRIG_UNSUPPORTED(cudaError_t, cudaDeviceGetGraphMemAttribute)
GRADRIG_UNSUPPORTED(cudaError_t, cudaDeviceGetHostAtomicCapabilities)
GRADRIG_UNSUPPORTED(cudaError_t, cudaDeviceGetLimit)
GRADRIG_UNSUPPORTED(cudaError_t, cudaDeviceGetNvSciSyncAttributes)
GRADRIG_UNSUPPORTED(cudaError_t, cudaDeviceGetP2PAtomicCapabilities)
GRADRIG_UNSUPPORTED(cudaError_t, cudaDeviceGetSharedMemConfig)
GRADRIG_UNSUPPORTED(cudaError_t, cudaDeviceGetTexture1DLinearMaxWidth)
GRADRIG_UNSUPPORTED(cudaError_t, cudaDeviceGraphMemTrim)
GRADRIG_UNSUPPORTED(cudaError_t, cudaDeviceRegisterAsyncNotification)
GRADRIG_UNSUPPORTED(cudaError_t, cudaDeviceSetGraphMemAttribute)
GRADRIG_UNSUPPORTED(cudaError_t, cudaDeviceSetMemPool)
GRADRIG_UNSUPPORTED(cudaError_t, cudaDeviceUnregisterAsyncNotification)
GRADRIG_UNSUPPORTED(cudaError_t, cudaExternalMemoryGetMappedBuffer)
GRADRIG_UNSUPPORTED(cudaError_t, cudaExternalMemoryGetMappedMipmappedArray)
GRADRIG_UNSUPPORTED(cudaError_t, cudaFreeArray)
GRADRIG_UNSUPPORTED(cudaError_t, cudaFreeMipmappedArray)
GRADRIG_UNSUPPORTED(cudaError_t, cudaFuncGetName)
GRADRIG_UNSUPPORTED(cudaError_t, cudaFuncGetParamInfo)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGetChannelDesc)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGetDeviceFlags)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGetDriverEntryPoint)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGetDriverEntryPointByVersion)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGetExportTable)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGetFuncBySymbol)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGetKernel)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGetMipmappedArrayLevel)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGetSurfaceObjectResourceDesc)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGetTextureObjectResourceDesc)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGetTextureObjectResourceViewDesc)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGetTextureObjectTextureDesc)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGraphAddChildGraphNode)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGraphAddDependencies)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGraphAddEmptyNode)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGraphAddEventRecordNode)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGraphAddEventWaitNode)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGraphAddExternalSemaphoresSignalNode)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGraphAddExternalSemaphoresWaitNode)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGraphAddHostNode)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGraphAddKernelNode)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGraphAddMemAllocNode)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGraphAddMemFreeNode)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGraphAddMemcpyNode)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGraphAddMemcpyNode1D)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGraphAddMemcpyNodeFromSymbol)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGraphAddMemcpyNodeToSymbol)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGraphAddMemsetNode)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGraphAddNode)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGraphChildGraphNodeGetGraph)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGraphClone)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGraphConditionalHandleCreate)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGraphCreate)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGraphDebugDotPrint)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGraphDestroy)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGraphDestroyNode)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGraphEventRecordNodeGetEvent)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGraphEventRecordNodeSetEvent)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGraphEventWaitNodeGetEvent)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGraphEventWaitNodeSetEvent)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGraphExecChildGraphNodeSetParams)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGraphExecDestroy)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGraphExecEventRecordNodeSetEvent)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGraphExecEventWaitNodeSetEvent)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGraphExecExternalSemaphoresSignalNodeSetParams)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGraphExecExternalSemaphoresWaitNodeSetParams)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGraphExecGetFlags)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGraphExecHostNodeSetParams)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGraphExecKernelNodeSetParams)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGraphExecMemcpyNodeSetParams)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGraphExecMemcpyNodeSetParams1D)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGraphExecMemcpyNodeSetParamsFromSymbol)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGraphExecMemcpyNodeSetParamsToSymbol)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGraphExecMemsetNodeSetParams)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGraphExecNodeSetParams)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGraphExecUpdate)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGraphExternalSemaphoresSignalNodeGetParams)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGraphExternalSemaphoresSignalNodeSetParams)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGraphExternalSemaphoresWaitNodeGetParams)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGraphExternalSemaphoresWaitNodeSetParams)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGraphGetEdges)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGraphGetNodes)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGraphGetRootNodes)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGraphHostNodeGetParams)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGraphHostNodeSetParams)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGraphInstantiate)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGraphInstantiateWithFlags)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGraphInstantiateWithParams)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGraphKernelNodeCopyAttributes)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGraphKernelNodeGetAttribute)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGraphKernelNodeGetParams)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGraphKernelNodeSetAttribute)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGraphKernelNodeSetParams)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGraphLaunch)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGraphMemAllocNodeGetParams)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGraphMemFreeNodeGetParams)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGraphMemcpyNodeGetParams)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGraphMemcpyNodeSetParams)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGraphMemcpyNodeSetParams1D)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGraphMemcpyNodeSetParamsFromSymbol)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGraphMemcpyNodeSetParamsToSymbol)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGraphMemsetNodeGetParams)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGraphMemsetNodeSetParams)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGraphNodeFindInClone)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGraphNodeGetDependencies)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGraphNodeGetDependentNodes)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGraphNodeGetEnabled)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGraphNodeGetType)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGraphNodeSetEnabled)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGraphNodeSetParams)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGraphReleaseUserObject)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGraphRemoveDependencies)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGraphRetainUserObject)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGraphUpload)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGraphicsMapResources)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGraphicsResourceGetMappedMipmappedArray)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGraphicsResourceGetMappedPointer)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGraphicsResourceSetMapFlags)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGraphicsSubResourceGetMappedArray)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGraphicsUnmapResources)
GRADRIG_UNSUPPORTED(cudaError_t, cudaGraphicsUnregisterResource)
GRADRIG_UNSUPPORTED(cudaError_t, cudaHostGetFlags)
GRADRIG_UNSUPPORTED(cudaError_t, cudaImportExternalMemory)
GRADRIG_UNSUPPORTED(cudaError_t, cudaImportExternalSemaphore)
GRADRIG_UNSUPPORTED(cudaError_t, cudaIpcCloseMemHandle)
GRADRIG_UNSUPPORTED(cudaError_t, cudaIpcGetEventHandle)
GRADRIG_UNSUPPORTED(cudaError_t, cudaIpcGetMemHandle)
GRADRIG_UNSUPPORTED(cudaError_t, cudaIpcOpenEventHandle)
GRADRIG_UNSUPPORTED(cudaError_t, cudaIpcOpenMemHandle)
GRADRIG_UNSUPPORTED(cudaError_t, cudaKernelSetAttributeForDevice)
GRADRIG_UNSUPPORTED(cudaError_t, cudaLibraryEnumerateKernels)
GRADRIG_UNSUPPORTED(cudaError_t, cudaLibraryGetGlobal)
GRADRIG_UNSUPPORTED(cudaError_t, cudaLibraryGetKernel)
GRADRIG_UNSUPPORTED(cudaError_t, cudaLibraryGetKernelCount)
GRADRIG_UNSUPPORTED(cudaError_t, cudaLibraryGetManaged)
GRADRIG_UNSUPPORTED(cudaError_t, cudaLibraryGetUnifiedFunction)
GRADRIG_UNSUPPORTED(cudaError_t, cudaLibraryLoadData)
GRADRIG_UNSUPPORTED(cudaError_t, cudaLibraryLoadFromFile)
GRADRIG_UNSUPPORTED(cudaError_t, cudaLibraryUnload)
GRADRIG_UNSUPPORTED(cudaError_t, cudaLogsCurrent)
GRADRIG_UNSUPPORTED(cudaError_t, cudaLogsDumpToFile)
GRADRIG_UNSUPPORTED(cudaError_t, cudaLogsDumpToMemory)
GRADRIG_UNSUPPORTED(cudaError_t, cudaLogsRegisterCallback)
GRADRIG_UNSUPPORTED(cudaError_t, cudaLogsUnregisterCallback)
GRADRIG_UNSUPPORTED(cudaError_t, cudaMalloc3D)
GRADRIG_UNSUPPORTED(cudaError_t, cudaMalloc3DArray)
GRADRIG_UNSUPPORTED(cudaError_t, cudaMallocArray)
GRADRIG_UNSUPPORTED(cudaError_t, cudaMallocMipmappedArray)
GRADRIG_UNSUPPORTED(cudaError_t, cudaMemDiscardAndPrefetchBatchAsync)
GRADRIG_UNSUPPORTED(cudaError_t, cudaMemDiscardBatchAsync)
GRADRIG_UNSUPPORTED(cudaError_t, cudaMemGetDefaultMemPool)
GRADRIG_UNSUPPORTED(cudaError_t, cudaMemGetMemPool)
GRADRIG_UNSUPPORTED(cudaError_t, cudaMemPoolCreate)
GRADRIG_UNSUPPORTED(cudaError_t, cudaMemPoolDestroy)
GRADRIG_UNSUPPORTED(cudaError_t, cudaMemPoolExportPointer)
GRADRIG_UNSUPPORTED(cudaError_t, cudaMemPoolExportToShareableHandle)
GRADRIG_UNSUPPORTED(cudaError_t, cudaMemPoolGetAccess)
GRADRIG_UNSUPPORTED(cudaError_t, cudaMemPoolGetAttribute)
GRADRIG_UNSUPPORTED(cudaError_t, cudaMemPoolImportFromShareableHandle)
GRADRIG_UNSUPPORTED(cudaError_t, cudaMemPoolImportPointer)
GRADRIG_UNSUPPORTED(cudaError_t, cudaMemPrefetchBatchAsync)
GRADRIG_UNSUPPORTED(cudaError_t, cudaMemRangeGetAttribute)
GRADRIG_UNSUPPORTED(cudaError_t, cudaMemRangeGetAttributes)
GRADRIG_UNSUPPORTED(cudaError_t, cudaMemSetMemPool)
GRADRIG_UNSUPPORTED(cudaError_t, cudaMemcpy2DArrayToArray)
GRADRIG_UNSUPPORTED(cudaError_t, cudaMemcpy2DFromArray)
GRADRIG_UNSUPPORTED(cudaError_t, cudaMemcpy2DFromArrayAsync)
GRADRIG_UNSUPPORTED(cudaError_t, cudaMemcpy2DToArray)
GRADRIG_UNSUPPORTED(cudaError_t, cudaMemcpy2DToArrayAsync)
GRADRIG_UNSUPPORTED(cudaError_t, cudaMemcpy3D)
GRADRIG_UNSUPPORTED(cudaError_t, cudaMemcpy3DAsync)
GRADRIG_UNSUPPORTED(cudaError_t, cudaMemcpy3DBatchAsync)
GRADRIG_UNSUPPORTED(cudaError_t, cudaMemcpy3DPeer)
GRADRIG_UNSUPPORTED(cudaError_t, cudaMemcpy3DPeerAsync)
GRADRIG_UNSUPPORTED(cudaError_t, cudaMemcpyArrayToArray)
GRADRIG_UNSUPPORTED(cudaError_t, cudaMemcpyBatchAsync)
GRADRIG_UNSUPPORTED(cudaError_t, cudaMemcpyFromArray)
GRADRIG_UNSUPPORTED(cudaError_t, cudaMemcpyFromArrayAsync)
GRADRIG_UNSUPPORTED(cudaError_t, cudaMemcpyToArray)
GRADRIG_UNSUPPORTED(cudaError_t, cudaMemcpyToArrayAsync)
GRADRIG_UNSUPPORTED(cudaError_t, cudaMemset3D)
GRADRIG_UNSUPPORTED(cudaError_t, cudaMemset3DAsync)
GRADRIG_UNSUPPORTED(cudaError_t, cudaMipmappedArrayGetMemoryRequirements)
GRADRIG_UNSUPPORTED(cudaError_t, cudaMipmappedArrayGetSparseProperties)
GRADRIG_UNSUPPORTED(cudaError_t, cudaOccupancyAvailableDynamicSMemPerBlock)
GRADRIG_UNSUPPORTED(cudaError_t, cudaOccupancyMaxActiveClusters)
GRADRIG_UNSUPPORTED(cudaError_t, cudaOccupancyMaxPotentialBlockSizeVariableSMemWithFlags)
GRADRIG_UNSUPPORTED(cudaError_t, cudaOccupancyMaxPotentialBlockSizeWithFlags)
GRADRIG_UNSUPPORTED(cudaError_t, cudaOccupancyMaxPotentialClusterSize)
GRADRIG_UNSUPPORTED(cudaError_t, cudaSetValidDevices)
GRADRIG_UNSUPPORTED(cudaError_t, cudaSignalExternalSemaphoresAsync)
GRADRIG_UNSUPPORTED(cudaError_t, cudaStreamBeginCapture)
GRADRIG_UNSUPPORTED(cudaError_t, cudaStreamBeginCaptureToGraph)
GRADRIG_UNSUPPORTED(cudaError_t, cudaStreamCopyAttributes)
GRADRIG_UNSUPPORTED(cudaError_t, cudaStreamEndCapture)
GRADRIG_UNSUPPORTED(cudaError_t, cudaStreamGetAttribute)
GRADRIG_UNSUPPORTED(cudaError_t, cudaStreamGetCaptureInfo)
GRADRIG_UNSUPPORTED(cudaError_t, cudaStreamGetDevice)
GRADRIG_UNSUPPORTED(cudaError_t, cudaStreamGetId)
GRADRIG_UNSUPPORTED(cudaError_t, cudaStreamGetPriority)
GRADRIG_UNSUPPORTED(cudaError_t, cudaStreamUpdateCaptureDependencies)
GRADRIG_UNSUPPORTED(cudaError_t, cudaUserObjectCreate)
GRADRIG_UNSUPPORTED(cudaError_t, cudaUserObjectRelease)
GRADRIG_UNSUPPORTED(cudaError_t, cudaUserObjectRetain)
GRADRIG_UNSUPPORTED(cudaError_t, cudaWaitExternalSemaphoresAsync)
GRADRIG_UNSUPPORTED(cudaExtent, make_cudaExtent)
GRADRIG_UNSUPPORTED(cudaPitchedPtr, make_cudaPitchedPtr)
GRADRIG_UNSUPPORTED(cudaPos, make_cudaPos)
}
// NOLINTEND
