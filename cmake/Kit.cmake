# What other projects use: the gradrig:: targets, the installed tree, and the packages.
include(CMakePackageConfigHelpers)

set(public_headers sim compressors properties api kit)
list(TRANSFORM public_headers REPLACE ".+" "${PROJECT_SOURCE_DIR}/\\0/include/")

add_library(gradrig_kit INTERFACE)
target_include_directories(gradrig_kit INTERFACE "$<BUILD_INTERFACE:${public_headers}>")
target_link_libraries(gradrig_kit INTERFACE gradrig_sim Eigen3::Eigen)
# What nvcc needs, since it is given no target's usage requirements.
add_library(gradrig_nvcc INTERFACE)
target_include_directories(gradrig_nvcc INTERFACE
  "$<BUILD_INTERFACE:${public_headers};${PROJECT_SOURCE_DIR}/gpu/include>"
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/gpu/nvcc/include>
  $<INSTALL_INTERFACE:include> $<INSTALL_INTERFACE:include/gradrig/nvcc>)
foreach(name check kit nvcc emulator)
  add_library(gradrig::${name} ALIAS gradrig_${name})
  set_target_properties(gradrig_${name} PROPERTIES EXPORT_NAME ${name})
endforeach()
add_executable(gradrig::gradrig ALIAS gradrig)
set_target_properties(gradrig PROPERTIES GRADRIG_HAS_CUDA ${GRADRIG_HAS_CUDA}
  EXPORT_PROPERTIES GRADRIG_HAS_CUDA)
include(cmake/GradrigPlugin.cmake)

# The program finds the rest relative to itself, so these folders are the same on every system.
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME kit)
install(TARGETS gradrig gradrig_check gradrig_sim gradrig_kit gradrig_nvcc gradrig_emulator EXPORT gradrig
  RUNTIME DESTINATION bin LIBRARY DESTINATION lib/gradrig ARCHIVE DESTINATION lib/gradrig)
install(TARGETS gradrig_compile_cuda EXPORT gradrig RUNTIME DESTINATION lib/gradrig)
install(DIRECTORY ${public_headers} gpu/include/ DESTINATION include)
install(DIRECTORY emulator/include/ DESTINATION include/gradrig/emulator)
install(DIRECTORY gpu/nvcc/include/ DESTINATION include/gradrig/nvcc)
install(DIRECTORY ${PROJECT_BINARY_DIR}/share/gradrig DESTINATION share)
install(FILES LICENSE DESTINATION share/doc/gradrig)
install(EXPORT gradrig NAMESPACE gradrig:: FILE gradrigTargets.cmake DESTINATION lib/cmake/gradrig)
write_basic_package_version_file(gradrigConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
configure_file(cmake/gradrigConfig.cmake.in gradrigConfig.cmake @ONLY)
install(FILES cmake/GradrigPlugin.cmake cmake/GradrigSanitize.cmake ${PROJECT_BINARY_DIR}/gradrigConfig.cmake
  ${PROJECT_BINARY_DIR}/gradrigConfigVersion.cmake DESTINATION lib/cmake/gradrig)

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB TGZ)
  set(CPACK_PACKAGE_CONTACT "The gradrig project")
  set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "A correctness testbed for gradient compression")
  set(CPACK_INSTALL_CMAKE_PROJECTS "${PROJECT_BINARY_DIR};gradrig;kit;/")
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  # Plugins are built against most of these. CUDA's libraries are needed only by its back end.
  set(CPACK_DEBIAN_PACKAGE_DEPENDS
    "g++, libboost-context-dev, libcsv-dev, libeigen3-dev, libfmt-dev, libmimalloc-dev, libwxbase3.2-1")
  include(CPack)
endif()
