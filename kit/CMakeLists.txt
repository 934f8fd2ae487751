# gradrig::check for a C++ program. One shared library hides all that it is built from.
add_library(gradrig_check SHARED check.cpp)
gradrig_compile_quickly(gradrig_check)
target_include_directories(gradrig_check PRIVATE include)
target_link_libraries(gradrig_check PRIVATE gradrig_report ${CMAKE_DL_LIBS} INTERFACE gradrig_kit)
target_link_options(gradrig_check PRIVATE LINKER:--no-undefined LINKER:--exclude-libs,ALL)
add_dependencies(gradrig_check cuda-emulated)
