cmake_minimum_required(VERSION 3.22)
project(extending CXX)

if(NOT TARGET gradrig::gradrig)
  find_package(gradrig REQUIRED)
endif()
gradrig_add_plugin(round_robin REFERENCE round_robin.cpp)
gradrig_add_plugin(keeps_zeros REFERENCE keeps_zeros.cpp)

find_package(GTest REQUIRED)
enable_testing()
add_executable(check_test check_test.cpp)
target_link_libraries(check_test PRIVATE gradrig::check GTest::gtest_main)
add_test(NAME check_test COMMAND check_test)
