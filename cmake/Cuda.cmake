# Sets GRADRIG_HAS_CUDA, and enables the language, if nvcc 12 or later, cuBLAS and NCCL are all here.

set(GRADRIG_HAS_CUDA OFF)
if(GRADRIG_SKIP_NVCC)
  message(STATUS "The cuda back end is left out for now; scripts/build adds it")
  return()
endif()
if(GRADRIG_CUDA)
  find_package(CUDAToolkit 12 QUIET)
  find_path(NCCL_INCLUDE_DIR nccl.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
  find_library(NCCL_LIBRARY nccl HINTS ${CUDAToolkit_LIBRARY_DIR})
endif()

if(GRADRIG_CUDA AND CUDAToolkit_NVCC_EXECUTABLE AND TARGET CUDA::cublas
   AND NCCL_INCLUDE_DIR AND NCCL_LIBRARY)
  set(GRADRIG_HAS_CUDA ON)
  if(NOT CMAKE_CUDA_COMPILER)
    set(CMAKE_CUDA_COMPILER ${CUDAToolkit_NVCC_EXECUTABLE})
  endif()
  # CMake itself reads CUDAARCHS only in a fresh build folder.
  if(NOT CMAKE_CUDA_ARCHITECTURES AND DEFINED ENV{CUDAARCHS})
    set(CMAKE_CUDA_ARCHITECTURES $ENV{CUDAARCHS} CACHE STRING "CUDA architectures")
  elseif(NOT CMAKE_CUDA_ARCHITECTURES)
    set(CMAKE_CUDA_ARCHITECTURES 80-real 90)  # "native" fails on a machine without a GPU.
  endif()
  set(CMAKE_CUDA_RUNTIME_LIBRARY Shared)
  enable_language(CUDA)
  # CMake 3.25 and earlier do not know nvcc's flag for C++20.
  set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
  set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
  set(CMAKE_CUDA_STANDARD 20)
  message(STATUS "The cuda back end will be built, with CUDA ${CUDAToolkit_VERSION}")
else()
  message(STATUS "The cuda back end will not be built: it needs nvcc 12 or later, cuBLAS and NCCL")
endif()
