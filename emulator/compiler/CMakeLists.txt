add_library(gradrig_rewriter STATIC items.cpp passes.cpp rewrite.cpp syntax.cpp tokens.cpp)
target_link_libraries(gradrig_rewriter PUBLIC gradrig_sanitize)

add_executable(gradrig_compile_cuda main.cpp)
target_link_libraries(gradrig_compile_cuda PRIVATE gradrig_rewriter)
set_target_properties(gradrig_compile_cuda PROPERTIES
  OUTPUT_NAME compile-cuda EXPORT_NAME compile_cuda RUNTIME_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
add_executable(gradrig::compile_cuda ALIAS gradrig_compile_cuda)
