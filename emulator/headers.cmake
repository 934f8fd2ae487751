# Lays out the emulator's headers as they are installed, with one for each further name that CUDA
# programs include.
set(emulator_headers ${PROJECT_BINARY_DIR}/include/gradrig/emulator)
file(MAKE_DIRECTORY ${emulator_headers})

file(GLOB entries CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/include include/*)
foreach(entry IN LISTS entries)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/include/${entry} ${emulator_headers}/${entry} SYMBOLIC)
endforeach()

function(write_header name text)
  file(CONFIGURE OUTPUT ${emulator_headers}/${name} CONTENT "${text}")
  cmake_path(GET name PARENT_PATH folder)
  foreach(place IN ITEMS "kit;include" "python;gradrig/include;EXCLUDE_FROM_ALL")
    list(POP_FRONT place component root)
    install(FILES ${emulator_headers}/${name} DESTINATION ${root}/gradrig/emulator/${folder}
      COMPONENT ${component} ${place})
  endforeach()
endfunction()

function(alias_header header)
  foreach(name IN LISTS ARGN)
    write_header(${name} "#include <${header}>\n")
  endforeach()
endfunction()

# A program that is no extension has no PyTorch.
function(pytorch_header in_extension)
  foreach(name IN LISTS ARGN)
    string(CONFIGURE "#ifndef GRADRIG_EXTENSION\n#include <builtins/aten.h>\n${in_extension}\n#endif\n" text)
    write_header(${name} "${text}")
  endforeach()
endfunction()

alias_header(cuda_runtime.h builtin_types.h channel_descriptor.h common_functions.h crt/host_config.h
  crt/host_defines.h cuda_device_runtime_api.h cuda_profiler_api.h cuda_runtime_api.h cuda_stdint.h
  device_atomic_functions.h device_double_functions.h device_functions.h device_launch_parameters.h
  device_types.h driver_functions.h driver_types.h host_config.h host_defines.h library_types.h
  math_constants.h math_functions.h sm_20_atomic_functions.h sm_20_intrinsics.h sm_30_intrinsics.h
  sm_32_atomic_functions.h sm_32_intrinsics.h sm_35_atomic_functions.h sm_35_intrinsics.h
  sm_60_atomic_functions.h sm_61_intrinsics.h surface_types.h texture_types.h vector_functions.h
  vector_types.h)
alias_header(cuda.h cudaProfiler.h cudaTypedefs.h)
alias_header(cuda_fp16.h cuda_fp16.hpp)
alias_header(cuda_bf16.h cuda_bf16.hpp)
alias_header(cublas_v2.h cublas.h cublas_api.h)
alias_header(curand_kernel.h curand_globals.h curand_normal.h curand_philox4x32_x.h curand_uniform.h)
alias_header(builtins/groups.h cooperative_groups.h cooperative_groups/reduce.h cooperative_groups/scan.h)
alias_header(builtins/cub.h cub/block/block_load.cuh cub/block/block_radix_sort.cuh
  cub/block/block_reduce.cuh cub/block/block_scan.cuh cub/block/block_store.cuh cub/util_type.cuh
  cub/version.cuh cub/warp/warp_reduce.cuh cub/warp/warp_scan.cuh)
alias_header(builtins/cub_device.h cub/cub.cuh cub/device/device_histogram.cuh
  cub/device/device_radix_sort.cuh cub/device/device_reduce.cuh cub/device/device_run_length_encode.cuh
  cub/device/device_scan.cuh cub/device/device_segmented_radix_sort.cuh
  cub/device/device_segmented_reduce.cuh cub/device/device_select.cuh
  cub/iterator/counting_input_iterator.cuh cub/iterator/transform_input_iterator.cuh)
alias_header(builtins/libcudacxx.h cuda/atomic cuda/cmath cuda/functional cuda/std/array cuda/std/atomic
  cuda/std/cmath cuda/std/cstddef cuda/std/cstdint cuda/std/functional cuda/std/limits cuda/std/tuple
  cuda/std/type_traits cuda/std/utility)
alias_header(builtins/nvtx.h nvToolsExt.h nvtx3/nvToolsExt.h)
alias_header(pytorch/complex.h thrust/complex.h)
pytorch_header("#else\n#include_next <@name@>" ATen/ATen.h c10/util/BFloat16.h c10/util/Half.h torch/types.h)
pytorch_header("#elif !defined(GRADRIG_HAS_TORCH_EXTENSION_H)\n#include_next <@name@>"
  torch/all.h torch/extension.h torch/torch.h)
pytorch_header("#else\n#include <pytorch/cuda.h>"
  ATen/cuda/ATenCUDAGeneral.h ATen/cuda/CUDAContext.h ATen/cuda/CUDAContextLight.h
  ATen/cuda/CUDAEvent.h ATen/cuda/CUDAGeneratorImpl.h ATen/cuda/CUDAGraphsUtils.cuh
  ATen/cuda/Exceptions.h ATen/cuda/PhiloxCudaState.h ATen/cuda/PhiloxUtils.cuh
  ATen/cuda/detail/PhiloxCudaStateRaw.cuh ATen/cuda/detail/UnpackRaw.cuh
  c10/cuda/CUDACachingAllocator.h c10/cuda/CUDAEvent.h c10/cuda/CUDAException.h
  c10/cuda/CUDAFunctions.h c10/cuda/CUDAGraphsC10Utils.h c10/cuda/CUDAGuard.h c10/cuda/CUDAMacros.h
  c10/cuda/CUDAStream.h)

# The toolkit's other headers must not be found in an installed one, whose types would clash. These
# are often included and not used, and a use does not compile.
alias_header(cuda_runtime.h cooperative_groups/memcpy_async.h cub/block/block_discontinuity.cuh
  cuComplex.h cublasXt.h cuda/barrier cuda/pipeline cuda/ptx cuda_awbarrier.h cuda_awbarrier_primitives.h
  cuda_egl_interop.h cuda_fp4.h cuda_fp6.h cuda_gl_interop.h cuda_occupancy.h cuda_pipeline.h
  cuda_pipeline_primitives.h cuda_vdpau_interop.h cudaEGL.h cudaGL.h cudaVDPAU.h cudalibxt.h cudnn.h
  cufft.h cufftXt.h cufftw.h cupti.h curand_mtgp32_host.h cusolverDn.h cusolverMg.h cusolverRf.h
  cusolverSp.h cusolver_common.h cusparse.h cusparse_v2.h mma.h nccl_device.h nvJitLink.h nvblas.h nvml.h
  nvrtc.h nvvm.h)
# Every further header of these libraries includes one of these first.
foreach(name cub/config.cuh cuda/__cccl_config cuda/std/detail/__config thrust/detail/config.h)
  write_header(${name} "#error \"this part of Thrust, CUB or libcu++ is not supported\"\n")
endforeach()
