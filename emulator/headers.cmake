# Lays out the emulator's headers as they are installed, with one for each further name that CUDA
# programs include.
set(emulator_headers ${PROJECT_BINARY_DIR}/include/gradrig/emulator)
file(MAKE_DIRECTORY ${emulator_headers})

file(GLOB entries CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/include include/*)
foreach(entry IN LISTS entries)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/include/${entry} ${emulator_headers}/${entry} SYMBOLIC)
endforeach()

function(alias_header header)
  foreach(name IN LISTS ARGN)
    file(CONFIGURE OUTPUT ${emulator_headers}/${name} CONTENT "#include <${header}>\n")
    cmake_path(GET name PARENT_PATH folder)
    install(FILES ${emulator_headers}/${name} DESTINATION include/gradrig/emulator/${folder} COMPONENT kit)
  endforeach()
endfunction()

alias_header(cuda_runtime.h cuda.h cuda_runtime_api.h device_atomic_functions.h device_functions.h
  device_launch_parameters.h driver_types.h math_constants.h vector_functions.h vector_types.h)
alias_header(curand_kernel.h curand.h curand_philox4x32_x.h)
alias_header(builtins/groups.h cooperative_groups.h cooperative_groups/reduce.h cooperative_groups/scan.h)
alias_header(builtins/cub.h cub/cub.cuh cub/block/block_load.cuh cub/block/block_radix_sort.cuh
  cub/block/block_reduce.cuh cub/block/block_scan.cuh cub/block/block_store.cuh cub/util_type.cuh
  cub/warp/warp_reduce.cuh cub/warp/warp_scan.cuh)
alias_header(builtins/aten.h ATen/ATen.h ATen/cuda/CUDAContext.h c10/cuda/CUDAException.h
  c10/cuda/CUDAStream.h c10/util/BFloat16.h c10/util/Half.h torch/extension.h torch/torch.h
  torch/types.h)
# These are often included and not used. A use does not compile.
alias_header(cuda_runtime.h cub/block/block_discontinuity.cuh mma.h)
