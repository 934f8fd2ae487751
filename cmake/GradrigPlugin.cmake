# gradrig_add_plugin(NAME REFERENCE file.cpp... [GPU file.cu|file.cpp...])
#
# Builds NAME.so, for `gradrig --plugin`. The GPU sources go beside it, as NAME.cuda-emulated.so,
# and as NAME.cuda.so if gradrig has its cuda back end and nvcc is found. NAME::suite is for tests
# that include <gradrig/gtest.hpp>.
function(gradrig_add_plugin name)
  cmake_parse_arguments(PARSE_ARGV 1 plugin "" "" "REFERENCE;GPU")
  if(NOT plugin_REFERENCE OR plugin_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "Write gradrig_add_plugin(${name} REFERENCE file.cpp... [GPU file.cu...])")
  endif()

  _gradrig_add_module(${name} ${plugin_REFERENCE})
  set(backends [["reference"]])
  if(plugin_GPU)
    _gradrig_add_emulated_module(${name}.cuda-emulated ${plugin_GPU})
    add_dependencies(${name} ${name}.cuda-emulated)
    string(APPEND backends [[,"cuda-emulated"]])
    get_target_property(has_cuda gradrig::gradrig GRADRIG_HAS_CUDA)
    find_package(CUDAToolkit 12 QUIET)
    if(has_cuda AND CUDAToolkit_NVCC_EXECUTABLE)
      _gradrig_add_cuda_module(${name}.cuda ${plugin_GPU})
      add_dependencies(${name} ${name}.cuda)
      string(APPEND backends [[,"cuda"]])
    endif()
  endif()

  add_library(${name}.suite INTERFACE)
  add_library(${name}::suite ALIAS ${name}.suite)
  add_dependencies(${name}.suite ${name} gradrig::gradrig)
  target_link_libraries(${name}.suite INTERFACE gradrig::kit)
  target_compile_definitions(${name}.suite INTERFACE GRADRIG_BACKENDS=${backends}
    GRADRIG_PROGRAM="$<TARGET_FILE:gradrig::gradrig>" GRADRIG_PLUGIN_FILE="$<TARGET_FILE:${name}>")
endfunction()

function(_gradrig_add_module target)
  add_library(${target} MODULE ${ARGN})
  set_target_properties(${target} PROPERTIES PREFIX "" LINKER_LANGUAGE CXX
    CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
  # Neither side may fuse a multiply and an add, or their bits would differ.
  target_compile_options(${target} PRIVATE -ffp-contract=off $<$<CONFIG:>:-O2>)
  target_link_libraries(${target} PRIVATE gradrig::kit)
  target_link_options(${target} PRIVATE LINKER:--no-undefined LINKER:--exclude-libs,ALL)
endfunction()

function(_gradrig_add_emulated_module target)
  _gradrig_as_cpp(sources ${target} ${ARGN})
  _gradrig_add_module(${target} ${sources})
  target_link_libraries(${target} PRIVATE gradrig::emulator)
  _gradrig_instrument(${target})
endfunction()

# nvcc is called directly, so the project need not enable the CUDA language.
function(_gradrig_add_cuda_module target)
  _gradrig_add_module(${target})
  target_link_libraries(${target} PRIVATE gradrig::nvcc CUDA::cudart CUDA::cublas)
  set(folders "$<FILTER:$<TARGET_PROPERTY:${target},INCLUDE_DIRECTORIES>,EXCLUDE,^/usr/include$>")
  set(definitions "$<TARGET_PROPERTY:${target},COMPILE_DEFINITIONS>")
  foreach(source IN LISTS ARGN)
    if(source MATCHES "\\.cu$")
      cmake_path(ABSOLUTE_PATH source)
      string(MD5 hash ${source})
      set(object ${CMAKE_CURRENT_BINARY_DIR}/${target}.${hash}.o)
      add_custom_command(OUTPUT ${object} DEPENDS ${source} DEPFILE ${object}.d
        COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} -std=c++20 -O2 -fmad=false --expt-relaxed-constexpr
          -ccbin ${CMAKE_CXX_COMPILER} -Xcompiler=-fPIC,-fvisibility=hidden
          -gencode=arch=compute_80,code=sm_80 "-gencode=arch=compute_90,code=[sm_90,compute_90]"
          "-I$<JOIN:${folders},;-I>" "$<$<BOOL:${definitions}>:-D$<JOIN:${definitions},;-D>>"
          -MD -MF ${object}.d -c ${source} -o ${object}
        COMMENT "Compiling ${source} with nvcc" COMMAND_EXPAND_LISTS VERBATIM)
      set(source ${object})
    endif()
    target_sources(${target} PRIVATE ${source})
  endforeach()
endfunction()
