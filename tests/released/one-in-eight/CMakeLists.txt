cmake_minimum_required(VERSION 3.22)
project(one_in_eight CXX)

if(NOT TARGET gradrig::gradrig)
  find_package(gradrig REQUIRED)
endif()
gradrig_add_plugin(one_in_eight REFERENCE reference.cpp GPU kernels.cu)

find_package(GTest REQUIRED)
include(GoogleTest)
enable_testing()
add_executable(one_in_eight_test test.cpp)
target_link_libraries(one_in_eight_test PRIVATE one_in_eight::suite GTest::gtest_main)
gtest_discover_tests(one_in_eight_test)
