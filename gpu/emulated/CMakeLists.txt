set_source_files_properties(${kernel_sources} PROPERTIES LANGUAGE CXX)
add_library(gradrig_emulated_kernels OBJECT ${kernel_sources})
target_link_libraries(gradrig_emulated_kernels PUBLIC gradrig_emulator gradrig_compressors)
gradrig_share_headers(gradrig_emulated_kernels gpu)
# A packet then stays one access of 16 bytes, as on a GPU, where g++ would make it four.
target_compile_options(gradrig_emulated_kernels PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fno-tree-sra>)
_gradrig_instrument(gradrig_emulated_kernels)

add_library(gradrig_gpu_emulated STATIC ${host_sources})
gradrig_register_folder(gradrig_gpu_emulated ../methods DeviceMethod)
target_link_libraries(gradrig_gpu_emulated PUBLIC gradrig_emulated_kernels)

gradrig_add_backend_module(cuda-emulated gradrig_gpu_emulated)

# A plugin's kernels include these, which an installation has beside the emulator's own.
target_include_directories(gradrig_emulator INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/gpu/include>)
