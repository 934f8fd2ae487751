set_source_files_properties(${kernel_sources} PROPERTIES LANGUAGE CXX)
add_library(gradrig_emulated_kernels OBJECT ${kernel_sources})
target_link_libraries(gradrig_emulated_kernels PUBLIC gradrig_emulator gradrig_compressors)
gradrig_share_headers(gradrig_emulated_kernels gpu)
_gradrig_instrument(gradrig_emulated_kernels)

add_library(gradrig_gpu_emulated STATIC ${host_sources})
gradrig_register_folder(gradrig_gpu_emulated ../methods DeviceMethod gpu/method.hpp)
target_link_libraries(gradrig_gpu_emulated PUBLIC gradrig_emulated_kernels)

gradrig_add_backend_module(cuda-emulated gradrig_gpu_emulated)

# A plugin's kernels include these, which an installation has beside the emulator's own.
target_include_directories(gradrig_emulator INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/gpu/include>)
