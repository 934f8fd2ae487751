# How every target is compiled, and where it lands.

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")

# A build folder keeps its first choice. Taking up ccache later would compile everything again.
if(PROJECT_IS_TOP_LEVEL AND NOT DEFINED CMAKE_CXX_COMPILER_LAUNCHER)
  find_program(GRADRIG_CCACHE ccache)
  string(REGEX REPLACE ".*-NOTFOUND" "" launcher ${GRADRIG_CCACHE})
  set(CMAKE_CXX_COMPILER_LAUNCHER "${launcher}" CACHE STRING "Runs the C++ compiler")
  set(CMAKE_CUDA_COMPILER_LAUNCHER "${launcher}" CACHE STRING "Runs nvcc")
endif()

# Library headers and their templates take most of a file's time, in the compiler and in clang-tidy,
# so sources are joined in batches. Names in anonymous namespaces must be unique within a target.
if(NOT DEFINED CMAKE_UNITY_BUILD)
  set(CMAKE_UNITY_BUILD ON)
endif()
if(NOT DEFINED CMAKE_UNITY_BUILD_BATCH_SIZE)
  set(CMAKE_UNITY_BUILD_BATCH_SIZE 48)
endif()

# The static libraries also go into back-end modules. Were their symbols visible, the second module
# to be loaded would pick up the first one's inline statics.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_CUDA_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

# The program finds modules and data sets relative to itself.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/gradrig)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)

set(host_flags
  -Wall -Wextra -Wpedantic -Wnon-virtual-dtor
  # Results must not depend on whether the processor can fuse a multiply and an add.
  -ffp-contract=off
  # Heeds `omp simd` on loops, with no OpenMP library.
  -fopenmp-simd
  # Messages name source lines relative to the project.
  -fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # In a batch of sources, g++ takes every file for a header, and warns of each coroutine's frame.
  list(APPEND host_flags -Wno-subobject-linkage)
endif()
if(GRADRIG_WERROR)
  list(APPEND host_flags -Werror)
endif()
if(GRADRIG_SANITIZE)
  list(APPEND host_flags -fsanitize=${GRADRIG_SANITIZE} -fno-sanitize-recover=all
       -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${GRADRIG_SANITIZE})
endif()
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:${host_flags}>")

# The sources in these folders, so that a new file needs no line here.
function(gradrig_sources variable)
  list(TRANSFORM ARGN APPEND /*.cpp OUTPUT_VARIABLE patterns)
  file(GLOB found CONFIGURE_DEPENDS ${patterns})
  set(${variable} ${found} PARENT_SCOPE)
endfunction()

# Lets a target, and those that link it, include its folder's headers as "FOLDER/...". The project's
# root is on no include path, so a header of a library that is not linked cannot be found.
function(gradrig_share_headers target folder)
  set(links ${PROJECT_BINARY_DIR}/headers/${folder})
  file(MAKE_DIRECTORY ${links})
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${folder} ${links}/${folder} SYMBOLIC)
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${links}>)
  if(EXISTS ${PROJECT_SOURCE_DIR}/${folder}/include)
    target_include_directories(${target} PUBLIC
      $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/${folder}/include>)
  endif()
endfunction()

# Each NAME.cpp or NAME.cu in the folder defines `void register_NAME(std::vector<type>&)`. This writes the
# `register_all` that calls them. Static initialisers would not do: a linker drops unused files.
function(gradrig_register_folder target folder type)
  cmake_path(ABSOLUTE_PATH folder NORMALIZE)
  file(GLOB_RECURSE names CONFIGURE_DEPENDS ${folder}/*.cpp ${folder}/*.cu)
  list(TRANSFORM names REPLACE ".*/" "")
  list(TRANSFORM names REPLACE "(.*)\\.c.*" "void register_\\1(std::vector<${type}>& all)" OUTPUT_VARIABLE declarations)
  list(TRANSFORM names REPLACE "(.*)\\.c.*" "  register_\\1(all)" OUTPUT_VARIABLE calls)
  list(JOIN declarations ";\n" declarations)
  list(JOIN calls ";\n" calls)
  set(source ${CMAKE_CURRENT_BINARY_DIR}/register_${type}.cpp)
  file(CONFIGURE OUTPUT ${source} @ONLY CONTENT [[#include <vector>
namespace gradrig {
struct @type@;
// NOLINTBEGIN
@declarations@;
void register_all(std::vector<@type@>& all) {
@calls@;
}
// NOLINTEND
}
]])
  target_sources(${target} PRIVATE ${source})
  # scripts/mutants replaces whole batches, and has no copy of this file.
  set_source_files_properties(${source} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endfunction()

# For the few files whose loops touch every gradient.
function(gradrig_vectorize)
  if(CMAKE_BUILD_TYPE STREQUAL Release)
    set_source_files_properties(${ARGN} PROPERTIES COMPILE_OPTIONS -O3)
  endif()
endfunction()

# For a target that runs once in a command. Its templates may stand in for those of hot code, so it
# is still optimised.
function(gradrig_compile_quickly target)
  target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-O1>)
endfunction()

# For a module that the program loads by name. Its search path is the installed one from the start:
# CMake would pad any other with empty entries, which stand for the current folder.
function(gradrig_install_module name)
  set_target_properties(${name} PROPERTIES
    PREFIX "" INSTALL_RPATH $ORIGIN INSTALL_RPATH_USE_LINK_PATH ON BUILD_WITH_INSTALL_RPATH ON)
  target_link_options(${name} PRIVATE LINKER:--no-undefined LINKER:--exclude-libs,ALL)
  install(TARGETS ${name} DESTINATION lib/gradrig COMPONENT kit)
endfunction()
