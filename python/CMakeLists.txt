find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_hint OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
find_package(nanobind REQUIRED CONFIG HINTS ${nanobind_hint})

# A wheel for Python 3.12 or later has the stable ABI. The domain keeps our exceptions to ourselves.
gradrig_sources(sources .)
nanobind_add_module(gradrig_python STABLE_ABI NOMINSIZE NB_SUPPRESS_WARNINGS NB_DOMAIN gradrig ${sources})
gradrig_share_headers(gradrig_python python)
target_link_libraries(gradrig_python PRIVATE gradrig_cli)
target_link_options(gradrig_python PRIVATE LINKER:--exclude-libs,ALL)

# build/python holds the whole package, for PYTHONPATH.
set(package ${PROJECT_BINARY_DIR}/python/gradrig)
set_target_properties(gradrig_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package})
file(GLOB_RECURSE modules RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/gradrig CONFIGURE_DEPENDS gradrig/*.py)
foreach(module IN LISTS modules)
  cmake_path(GET module PARENT_PATH folder)
  file(MAKE_DIRECTORY ${package}/${folder})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/gradrig/${module} ${package}/${module} SYMBOLIC)
endforeach()
if(NOT EXISTS ${package}/share)
  file(CREATE_LINK ${PROJECT_BINARY_DIR}/share ${package}/share SYMBOLIC)
endif()

# The virtual GPU is compiled from these, for the PyTorch that is in use.
set(device_sources ${PROJECT_SOURCE_DIR}/emulator/torch)
if(NOT EXISTS ${package}/_device/source)
  file(CREATE_LINK ${device_sources} ${package}/_device/source SYMBOLIC)
endif()

# Extensions are built for the CUDA emulator.
add_dependencies(gradrig_python gradrig_emulator gradrig_compile_cuda)
file(MAKE_DIRECTORY ${package}/lib/gradrig)
foreach(name lib/gradrig/compile-cuda lib/gradrig/libgradrig_emulator.so include)
  if(NOT IS_SYMLINK ${package}/${name})
    file(CREATE_LINK ${PROJECT_BINARY_DIR}/${name} ${package}/${name} SYMBOLIC)
  endif()
endforeach()
install(FILES $<TARGET_FILE:gradrig_emulator> DESTINATION gradrig/lib/gradrig COMPONENT python EXCLUDE_FROM_ALL)
install(PROGRAMS $<TARGET_FILE:gradrig_compile_cuda> DESTINATION gradrig/lib/gradrig COMPONENT python EXCLUDE_FROM_ALL)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/emulator/include/ DESTINATION gradrig/include/gradrig/emulator
  COMPONENT python EXCLUDE_FROM_ALL)

install(DIRECTORY ${device_sources}/ DESTINATION gradrig/_device/source COMPONENT python EXCLUDE_FROM_ALL
  FILES_MATCHING PATTERN *.?pp)
install(TARGETS gradrig_python DESTINATION gradrig COMPONENT python EXCLUDE_FROM_ALL)
install(DIRECTORY ${PROJECT_BINARY_DIR}/share DESTINATION gradrig COMPONENT python EXCLUDE_FROM_ALL)

# Where the build can import PyTorch, as scripts/wheel's can, the package gets the library for it.
set(compile_device "import pathlib, sys, gradrig._device.library as l\nl.compiled_in(pathlib.Path(sys.argv[1]))")
install(CODE "execute_process(WORKING_DIRECTORY ${package}/.. OUTPUT_QUIET ERROR_QUIET COMMAND
  ${Python_EXECUTABLE} -c [[${compile_device}]] \${CMAKE_INSTALL_PREFIX}/gradrig/_device)"
  COMPONENT python EXCLUDE_FROM_ALL)

# For the linter, which must see how they are compiled.
if(GRADRIG_LINT_EXAMPLES)
  execute_process(COMMAND ${Python_EXECUTABLE} -c
    "from torch.utils import cpp_extension; print(*cpp_extension.include_paths(), sep=';', end='')"
    OUTPUT_VARIABLE torch_headers COMMAND_ERROR_IS_FATAL ANY)
  gradrig_sources(sources ${device_sources})
  add_library(gradrig_device OBJECT EXCLUDE_FROM_ALL ${sources})
  target_include_directories(gradrig_device SYSTEM PRIVATE ${torch_headers})
endif()
