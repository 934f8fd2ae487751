gradrig_sources(sources .)
list(FILTER sources EXCLUDE REGEX "/module\\.cpp$")
add_library(gradrig_emulator SHARED ${sources})
gradrig_share_headers(gradrig_emulator gpu)
target_include_directories(gradrig_emulator PUBLIC
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include/gradrig/emulator>)
target_link_libraries(gradrig_emulator PRIVATE gradrig_sim Boost::context Eigen3::Eigen)
target_link_options(gradrig_emulator PRIVATE LINKER:--no-undefined LINKER:--exclude-libs,ALL)

set_source_files_properties(${kernel_sources} PROPERTIES LANGUAGE CXX)
add_library(gradrig_gpu_emulated STATIC ${host_sources} ${kernel_sources})
target_link_libraries(gradrig_gpu_emulated PUBLIC gradrig_emulator gradrig_compressors)

gradrig_add_backend_module(cuda-emulated gradrig_gpu_emulated)
