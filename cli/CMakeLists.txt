# The Python package runs these commands too.
add_library(gradrig_cli STATIC
  arguments.cpp backends.cpp check.cpp check_report.cpp diff.cpp embedding.cpp json.cpp junit.cpp
  list.cpp markup.cpp plugins.cpp program.cpp progress.cpp replay.cpp repro.cpp run.cpp sections.cpp
  setup.cpp signals.cpp terminal.cpp traffic_report.cpp train.cpp
  report/charts.cpp report/pages.cpp report/parts.cpp report/rebuild.cpp report/report.cpp
  report/timeline.cpp)
gradrig_share_headers(gradrig_cli cli)
target_include_directories(gradrig_cli PRIVATE ../api/include)
target_compile_definitions(gradrig_cli PRIVATE GRADRIG_VERSION="${PROJECT_VERSION}")
target_link_libraries(gradrig_cli
  PUBLIC gradrig_bugs gradrig_training
  PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})

add_executable(gradrig main.cpp)
target_link_libraries(gradrig PRIVATE gradrig_cli)
# A small case spends a third of its time in glibc's allocator. Sanitizers bring their own.
find_library(MIMALLOC_LIBRARY mimalloc)
if(MIMALLOC_LIBRARY AND NOT GRADRIG_SANITIZE)
  target_sources(gradrig PRIVATE throwing_new.cpp)
  target_link_libraries(gradrig PRIVATE ${MIMALLOC_LIBRARY})
endif()
add_dependencies(gradrig cuda-emulated)
if(GRADRIG_HAS_CUDA)
  add_dependencies(gradrig cuda)
endif()
if(TARGET mpi)
  add_dependencies(gradrig mpi)
endif()

file(READ report/style.css style)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS report/style.css)
file(CONFIGURE OUTPUT generated/style.inc CONTENT "R\"css(@style@)css\"\n" @ONLY)
target_include_directories(gradrig_cli PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
