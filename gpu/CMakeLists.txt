# One set of sources, built twice: against the emulator, and by nvcc.
set(host_sources
  allreduce.cpp bugs/missing_wait.cpp cluster.cpp communicators.cpp gemm.cpp lane.cpp
  nccl_transport.cpp powersgd.cpp registry.cpp shared_device_transport.cpp unit_table.cpp
  watchdog.cpp)
set(kernel_sources
  kernels/elementwise.cu kernels/orthonormalize.cu kernels/overflow.cu kernels/passes.cu
  kernels/reduce.cu
  codecs/device_arithmetic.cu codecs/moments.cu codecs/quantisers.cu codecs/selection.cu
  codecs/signs.cu codecs/sparse.cu)
list(TRANSFORM host_sources PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
list(TRANSFORM kernel_sources PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)

# A module that the program loads by `name`. It exports only the entry point in module.cpp.
function(gradrig_add_backend_module name library)
  add_library(${name} MODULE module.cpp)
  target_link_libraries(${name} PRIVATE ${library})
  gradrig_install_module(${name})
endfunction()

add_subdirectory(emulator)

if(GRADRIG_HAS_CUDA)
  add_subdirectory(nvcc)
endif()
