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

# build/python/bin/gradrig is the command that pip would install.
file(GENERATE OUTPUT ${PROJECT_BINARY_DIR}/python/bin/gradrig CONTENT "#!${Python_EXECUTABLE}
import sys
sys.path[0] = r'${PROJECT_BINARY_DIR}/python'
from gradrig.__main__ import main
sys.exit(main())
" FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)

# The virtual GPU is compiled from these, for the PyTorch that is in use.
set(device_sources ${PROJECT_SOURCE_DIR}/emulator/torch)
if(NOT EXISTS ${package}/_device/source)
  file(CREATE_LINK ${device_sources} ${package}/_device/source SYMBOLIC)
endif()

# The package is an installation of its own, with the program's modules and the emulator.
set(programs ${GRADRIG_MODULES} gradrig_emulator gradrig_compile_cuda)
add_dependencies(gradrig_python ${programs})
foreach(name lib include)
  if(NOT IS_SYMLINK ${package}/${name})
    file(REMOVE_RECURSE ${package}/${name})
    file(CREATE_LINK ${PROJECT_BINARY_DIR}/${name} ${package}/${name} SYMBOLIC)
  endif()
endforeach()
install(TARGETS ${programs} DESTINATION gradrig/lib/gradrig COMPONENT python EXCLUDE_FROM_ALL)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/emulator/include/ DESTINATION gradrig/include/gradrig/emulator
  COMPONENT python EXCLUDE_FROM_ALL)

install(DIRECTORY ${device_sources}/ DESTINATION gradrig/_device/source COMPONENT python EXCLUDE_FROM_ALL
  FILES_MATCHING PATTERN *.?pp)
install(TARGETS gradrig_python DESTINATION gradrig COMPONENT python EXCLUDE_FROM_ALL)
install(DIRECTORY ${PROJECT_BINARY_DIR}/share DESTINATION gradrig COMPONENT python EXCLUDE_FROM_ALL)

# Where the build can import PyTorch, as scripts/wheel's can, the package gets the library for it.
# That stays in the build folder, so a second wheel need not compile it.
set(compile_device "import pathlib, shutil, sys, gradrig._device.library as l
shutil.copy(l.compiled_in(pathlib.Path('device').absolute()), sys.argv[1])")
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
