# The commands, for both the program and the Python package.
gradrig_sources(sources .)
list(FILTER sources EXCLUDE REGEX "/(main|throwing_new).cpp$")
add_library(gradrig_cli STATIC ${sources})
gradrig_share_headers(gradrig_cli cli)
gradrig_compile_quickly(gradrig_cli)
target_link_libraries(gradrig_cli PUBLIC gradrig_report PRIVATE CLI11::CLI11)

add_executable(gradrig main.cpp)
target_link_libraries(gradrig PRIVATE gradrig_cli)
# A small case spends a third of its time in glibc's allocator. Sanitizers bring their own.
find_library(MIMALLOC_LIBRARY mimalloc)
if(MIMALLOC_LIBRARY AND NOT GRADRIG_SANITIZE)
  target_sources(gradrig PRIVATE throwing_new.cpp)
  target_link_libraries(gradrig PRIVATE ${MIMALLOC_LIBRARY})
endif()
add_dependencies(gradrig ${GRADRIG_MODULES} gradrig_compile_cuda)
