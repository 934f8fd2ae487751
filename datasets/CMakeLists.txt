add_library(gradrig_datasets STATIC
  builtin.cpp cells.cpp counterexample.cpp csv.cpp files.cpp layout_csv.cpp
  layout_safetensors.cpp printed_values.cpp recording.cpp safetensors.cpp samples_csv.cpp trace_csv.cpp trace_safetensors.cpp)
target_link_libraries(gradrig_datasets
  PUBLIC gradrig_sim
  PRIVATE csv::csv nlohmann_json::nlohmann_json)

file(GLOB builtin_files RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS models/* tables/* traces/*)
foreach(file README.md ${builtin_files})
  configure_file(${file} ${PROJECT_BINARY_DIR}/share/gradrig/${file} COPYONLY)
endforeach()
