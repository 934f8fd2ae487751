find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m pybind11 --cmakedir
  OUTPUT_VARIABLE pybind11_hint OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
find_package(pybind11 REQUIRED CONFIG HINTS ${pybind11_hint})

pybind11_add_module(gradrig_python NO_EXTRAS commands.cpp core.cpp python_host.cpp python_subject.cpp)
gradrig_share_headers(gradrig_python python)
target_link_libraries(gradrig_python PRIVATE gradrig_cli)
target_link_options(gradrig_python PRIVATE LINKER:--exclude-libs,ALL)

# build/python holds the whole package, for PYTHONPATH.
set(package ${PROJECT_BINARY_DIR}/python/gradrig)
set_target_properties(gradrig_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package})
file(GLOB modules RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/gradrig CONFIGURE_DEPENDS gradrig/*.py)
file(MAKE_DIRECTORY ${package})
foreach(module IN LISTS modules)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/gradrig/${module} ${package}/${module} SYMBOLIC)
endforeach()
if(NOT EXISTS ${package}/share)
  file(CREATE_LINK ${PROJECT_BINARY_DIR}/share ${package}/share SYMBOLIC)
endif()

install(TARGETS gradrig_python DESTINATION gradrig COMPONENT python EXCLUDE_FROM_ALL)
install(DIRECTORY ${PROJECT_BINARY_DIR}/share DESTINATION gradrig COMPONENT python EXCLUDE_FROM_ALL)
