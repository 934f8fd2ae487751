find_package(GTest REQUIRED CONFIG)
include(GoogleTest)

# Optimising tests costs far more time than it saves.
add_compile_options(-O0)

# `cmake --build` leaves the tests out; scripts/test builds this target.
add_custom_target(tests)

add_library(test_support STATIC EXCLUDE_FROM_ALL support/collectives.cpp support/subjects.cpp)
gradrig_share_headers(test_support tests)
target_link_libraries(test_support PUBLIC gradrig_sim GTest::gmock GTest::gtest_main)
target_compile_definitions(test_support PUBLIC GRADRIG_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

add_library(test_suites STATIC EXCLUDE_FROM_ALL support/suites.cpp)
target_link_libraries(test_suites PUBLIC test_support gradrig_bugs)

function(gradrig_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 test "" "LABEL" "SOURCES;LIBRARIES;NEEDS")
  add_executable(test_${name} EXCLUDE_FROM_ALL ${test_SOURCES})
  target_link_libraries(test_${name} PRIVATE test_support ${test_LIBRARIES})
  add_dependencies(tests test_${name})
  if(test_NEEDS)
    add_dependencies(test_${name} ${test_NEEDS})
  endif()
  gtest_discover_tests(test_${name} NO_PRETTY_VALUES DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
    PROPERTIES LABELS ${test_LABEL})
endfunction()

gradrig_add_test(sim LABEL sim
  SOURCES sim/bucketing_test.cpp sim/communicator_test.cpp sim/hook_spec_test.cpp sim/scheduler_test.cpp
          sim/simulation_test.cpp sim/tensor_test.cpp)
gradrig_add_test(datasets LABEL datasets LIBRARIES gradrig_datasets gradrig_bugs
  SOURCES datasets/cells_test.cpp datasets/counterexample_test.cpp datasets/csv_test.cpp
          datasets/safetensors_test.cpp datasets/samples_test.cpp datasets/step_bytes_test.cpp)
gradrig_add_test(corpus LABEL datasets LIBRARIES gradrig_datasets gradrig_reference
  SOURCES fuzz/corpus_test.cpp fuzz/targets.cpp)
add_executable(fuzzer EXCLUDE_FROM_ALL fuzz/fuzzer.cpp fuzz/targets.cpp)
gradrig_share_headers(fuzzer tests)
target_link_libraries(fuzzer PRIVATE gradrig_datasets gradrig_reference -fsanitize=fuzzer)
gradrig_add_test(reference LABEL reference LIBRARIES gradrig_reference
  SOURCES reference/shared_gather_buffers_test.cpp reference/powersgd_test.cpp reference/products_test.cpp
          reference/torch_test.cpp)
gradrig_add_test(codecs LABEL codecs LIBRARIES gradrig_reference gradrig_datasets NEEDS cuda-emulated
  SOURCES reference/codecs_test.cpp reference/dgc_test.cpp reference/methods_test.cpp
          reference/pipeline_test.cpp)
gradrig_add_test(training LABEL training LIBRARIES gradrig_training Eigen3::Eigen
  SOURCES training/network_test.cpp)
gradrig_add_test(emulator LABEL emulator LIBRARIES gradrig_gpu_emulated
  SOURCES gpu/kernels_test.cpp gpu/libraries_test.cpp gpu/runtime_test.cpp gpu/transports_test.cpp)
gradrig_add_test(sanitize LABEL emulator NEEDS gradrig
  LIBRARIES gradrig_emulator gradrig_rewriter Eigen3::Eigen nlohmann_json::nlohmann_json
  SOURCES gpu/compiler_test.cpp gpu/floats_test.cpp gpu/sanitize_test.cpp gpu/shadow_test.cpp
          support/program.cpp ../emulator/detector/shadow.cpp)
gradrig_add_test(gpu_costs LABEL emulator
  LIBRARIES gradrig_gpu_emulated gradrig_properties gradrig_reference
  SOURCES gpu/powersgd_test.cpp reference/fp8_test.cpp)
gradrig_add_test(faults LABEL faults LIBRARIES gradrig_bugs
  SOURCES properties/backend_test.cpp properties/faults_test.cpp properties/histories_test.cpp
          properties/pipeline_test.cpp)
gradrig_add_test(search LABEL search LIBRARIES test_suites NEEDS cuda-emulated
  SOURCES properties/campaign_test.cpp properties/judge_test.cpp properties/laws_test.cpp
          properties/profile_test.cpp properties/regions_test.cpp properties/verdicts_test.cpp
          properties/whole_model_test.cpp)
gradrig_add_test(properties LABEL properties LIBRARIES test_suites NEEDS cuda-emulated
  SOURCES properties/black_boxes_test.cpp properties/optimizers_test.cpp properties/suites_test.cpp)
gradrig_add_test(hardware LABEL gpu LIBRARIES test_suites SOURCES gpu/hardware_test.cpp)
gradrig_add_test(cli LABEL cli LIBRARIES gradrig_datasets nlohmann_json::nlohmann_json NEEDS gradrig
  SOURCES cli/check_test.cpp cli/commands_test.cpp cli/errors_test.cpp cli/recordings_test.cpp
          cli/costs_test.cpp cli/mpi_test.cpp cli/scale_test.cpp cli/train_test.cpp
          cli/docs_test.cpp cli/limits_test.cpp cli/report_test.cpp cli/verdict_test.cpp
          support/program.cpp)

gradrig_add_plugin(whole_hook REFERENCE kit/whole_hook.cpp)
gradrig_add_plugin(other_version REFERENCE kit/other_version.cpp)
set_target_properties(whole_hook other_version PROPERTIES EXCLUDE_FROM_ALL ON)
gradrig_add_test(kit LABEL kit LIBRARIES whole_hook::suite nlohmann_json::nlohmann_json
  NEEDS other_version SOURCES kit/kernel_findings_test.cpp kit/plugins_test.cpp support/program.cpp)
# clang-tidy cannot read <<<>>>.
if(NOT GRADRIG_LINT_EXAMPLES)
  gradrig_add_plugin(faulty_kernels REFERENCE kit/faulty_kernels.cpp GPU kit/faulty_kernels.cu)
  foreach(name bugs device_code language several_gpus synchronisation)
    gradrig_add_sanitize_test(cuda_${name} SOURCES gpu/programs/${name}.cu)
    set_target_properties(cuda_${name} PROPERTIES EXCLUDE_FROM_ALL ON)
    add_dependencies(test_sanitize cuda_${name})
    target_compile_options(cuda_${name} PRIVATE -UNDEBUG)
  endforeach()
  set_tests_properties(cuda_bugs PROPERTIES WILL_FAIL ON)
  foreach(module faulty_kernels faulty_kernels.cuda-emulated faulty_kernels.cuda)
    if(TARGET ${module})
      set_target_properties(${module} PROPERTIES EXCLUDE_FROM_ALL ON)
    endif()
  endforeach()
  add_dependencies(test_kit faulty_kernels)
endif()
gradrig_add_test(check LABEL kit LIBRARIES gradrig::check SOURCES kit/check_test.cpp)
add_test(NAME Layout.KeepsItsRules
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/kit/layout_test.sh ${PROJECT_SOURCE_DIR})

file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/released)
add_test(NAME Released.AScriptAndCounterexamplesStillWork
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/released/script.sh $<TARGET_FILE_DIR:whole_hook>
  WORKING_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/released)
set_tests_properties(Released.AScriptAndCounterexamplesStillWork PROPERTIES
  ENVIRONMENT_MODIFICATION PATH=path_list_prepend:${PROJECT_BINARY_DIR}/bin LABELS kit)
# An outside project would have to be built with the same sanitizer.
if(NOT GRADRIG_SANITIZE)
  add_test(NAME Example.BuildsAgainstAMovedInstallation
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/kit/example_test.sh ${PROJECT_BINARY_DIR}
      ${PROJECT_SOURCE_DIR}/examples/one-in-eight)
  set_tests_properties(Example.BuildsAgainstAMovedInstallation PROPERTIES LABELS kit)
endif()
# For the linter, which must see how the example is compiled.
if(GRADRIG_LINT_EXAMPLES)
  add_subdirectory(../examples/one-in-eight example EXCLUDE_FROM_ALL)
  add_subdirectory(../examples/extending extending EXCLUDE_FROM_ALL)
endif()

add_test(NAME CheckGpu.NeverPassesWhatDidNotRun
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/gpu/check_gpu_test.sh ${PROJECT_BINARY_DIR}
    ${PROJECT_SOURCE_DIR}/bench/check-gpu)
set_tests_properties(CheckGpu.NeverPassesWhatDidNotRun PROPERTIES LABELS emulator)
target_compile_definitions(test_hardware PRIVATE GRADRIG_HAS_CUDA=$<BOOL:${GRADRIG_HAS_CUDA}>)
if(GRADRIG_HAS_CUDA)
  add_dependencies(tests cuda)
endif()
