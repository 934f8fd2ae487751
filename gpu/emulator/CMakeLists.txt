# g++ brings libbacktrace, in a folder whose other headers no other compiler may see.
file(GLOB gcc_folders /usr/lib/gcc/*/*)
find_file(BACKTRACE_HEADER backtrace.h REQUIRED
  HINTS ${CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES} ${gcc_folders} PATH_SUFFIXES include)
find_library(BACKTRACE_LIBRARY backtrace REQUIRED HINTS ${CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES} ${gcc_folders})

include(headers.cmake)

gradrig_sources(sources . detector execution)
list(FILTER sources EXCLUDE REGEX "/module\\.cpp$")
add_library(gradrig_emulator SHARED ${sources})
gradrig_share_headers(gradrig_emulator gpu)
target_include_directories(gradrig_emulator PUBLIC
  "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include;${emulator_headers}>"
  $<INSTALL_INTERFACE:include/gradrig/emulator>)
target_compile_definitions(gradrig_emulator PRIVATE GRADRIG_BACKTRACE_HEADER="${BACKTRACE_HEADER}")
target_link_libraries(gradrig_emulator
  PRIVATE gradrig_sanitize Boost::context ${BACKTRACE_LIBRARY} ${CMAKE_DL_LIBS})
# -Bsymbolic: it must not call a program's instrumented copy of a standard template.
target_link_options(gradrig_emulator PRIVATE LINKER:--no-undefined LINKER:--exclude-libs,ALL LINKER:-Bsymbolic)
# Every access reads a thread-local variable. They are few enough for dlopen.
target_compile_options(gradrig_emulator PRIVATE -ftls-model=initial-exec)

set_source_files_properties(${kernel_sources} PROPERTIES LANGUAGE CXX)
add_library(gradrig_emulated_kernels OBJECT ${kernel_sources})
target_link_libraries(gradrig_emulated_kernels PUBLIC gradrig_emulator gradrig_compressors)
_gradrig_instrument(gradrig_emulated_kernels)

add_library(gradrig_gpu_emulated STATIC ${host_sources})
gradrig_register_folder(gradrig_gpu_emulated ../methods DeviceMethod gpu/method.hpp)
target_link_libraries(gradrig_gpu_emulated PUBLIC gradrig_emulated_kernels)

gradrig_add_backend_module(cuda-emulated gradrig_gpu_emulated)
