# `python -m gradrig` uses this too.
add_library(gradrig_cli STATIC
  command_line.cpp commands.cpp program.cpp progress.cpp run_commands.cpp signals.cpp terminal.cpp)
gradrig_share_headers(gradrig_cli cli)
target_link_libraries(gradrig_cli PUBLIC gradrig_report PRIVATE CLI11::CLI11)

add_executable(gradrig main.cpp)
target_link_libraries(gradrig PRIVATE gradrig_cli)
# A small case spends a third of its time in glibc's allocator. Sanitizers bring their own.
find_library(MIMALLOC_LIBRARY mimalloc)
if(MIMALLOC_LIBRARY AND NOT GRADRIG_SANITIZE)
  target_sources(gradrig PRIVATE throwing_new.cpp)
  target_link_libraries(gradrig PRIVATE ${MIMALLOC_LIBRARY})
endif()
add_dependencies(gradrig cuda-emulated gradrig_compile_cuda)
if(GRADRIG_HAS_CUDA)
  add_dependencies(gradrig cuda)
endif()
if(TARGET mpi)
  add_dependencies(gradrig mpi)
endif()
