# CMake makes no batches of CUDA sources, and nvcc spends most of a file's time on headers.
list(TRANSFORM kernel_sources REPLACE ".+" "#include \"\\0\"" OUTPUT_VARIABLE includes)
list(JOIN includes "\n" includes)
file(CONFIGURE OUTPUT kernels.cu CONTENT "@includes@\n" @ONLY)

add_library(gradrig_gpu_cuda STATIC ${host_sources} ${CMAKE_CURRENT_BINARY_DIR}/kernels.cu)
gradrig_share_headers(gradrig_gpu_cuda gpu)
gradrig_register_folder(gradrig_gpu_cuda ../methods DeviceMethod)
target_include_directories(gradrig_gpu_cuda PUBLIC include)
target_include_directories(gradrig_gpu_cuda SYSTEM PUBLIC ${NCCL_INCLUDE_DIR})
target_link_libraries(gradrig_gpu_cuda PUBLIC gradrig_compressors CUDA::cudart CUDA::cublas ${NCCL_LIBRARY})

# nvcc would fuse a * b + c where the host compiler does not: kernels call fma when they mean it.
set(nvcc_flags -fmad=false --expt-relaxed-constexpr)
if(GRADRIG_WERROR)
  list(APPEND nvcc_flags -Werror=all-warnings)
endif()
target_compile_options(gradrig_gpu_cuda PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:${nvcc_flags}>")

gradrig_add_backend_module(cuda gradrig_gpu_cuda)
