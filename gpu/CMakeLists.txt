# One set of sources, built twice: against the emulator, and by nvcc.
gradrig_sources(host_sources . bugs powersgd runtime)
file(GLOB kernel_sources CONFIGURE_DEPENDS codecs/*.cu kernels/*.cu methods/*.cu)

# A module that the program loads by `name`. It exports only the entry point in module.cpp.
function(gradrig_add_backend_module name library)
  add_library(${name} MODULE module.cpp)
  target_link_libraries(${name} PRIVATE ${library})
  gradrig_install_module(${name})
endfunction()

add_subdirectory(emulated)

if(GRADRIG_HAS_CUDA)
  add_subdirectory(nvcc)
endif()
