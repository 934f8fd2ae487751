add_subdirectory(sanitize)
add_subdirectory(compiler)

# g++ brings libbacktrace, in a folder whose other headers no other compiler may see.
file(GLOB gcc_folders /usr/lib/gcc/*/*)
find_file(BACKTRACE_HEADER backtrace.h REQUIRED
  HINTS ${CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES} ${gcc_folders} PATH_SUFFIXES include)
find_library(BACKTRACE_LIBRARY backtrace REQUIRED HINTS ${CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES} ${gcc_folders})

include(headers.cmake)

gradrig_sources(sources . detector execution nccl ptx runtime)
add_library(gradrig_emulator SHARED ${sources})
gradrig_share_headers(gradrig_emulator emulator)
target_include_directories(gradrig_emulator PUBLIC
  "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include;${emulator_headers}>"
  $<INSTALL_INTERFACE:include/gradrig/emulator>)
target_compile_definitions(gradrig_emulator PRIVATE GRADRIG_BACKTRACE_HEADER="${BACKTRACE_HEADER}")
target_link_libraries(gradrig_emulator
  PRIVATE gradrig_sanitize Boost::context ${BACKTRACE_LIBRARY} ${CMAKE_DL_LIBS} rt)
# -Bsymbolic: it must not call a program's instrumented copy of a standard template.
target_link_options(gradrig_emulator PRIVATE LINKER:--no-undefined LINKER:--exclude-libs,ALL LINKER:-Bsymbolic)
# Every access reads a thread-local variable. They are few enough for dlopen.
target_compile_options(gradrig_emulator PRIVATE -ftls-model=initial-exec)
